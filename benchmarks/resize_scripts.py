"""The peers of ingest: `python -m benchmarks.resize_scripts SCRIPT SOURCE TARGET`.

`pillow` and `libvips` are what one would write instead: the same 1000×1000 photos, and a pHash of
each.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import imagehash
from PIL import Image, ImageOps


def pillow(target: Path, path: Path) -> str:
    photo = ImageOps.exif_transpose(Image.open(path)).convert("RGB")
    photo = ImageOps.pad(photo, (1000, 1000), Image.Resampling.LANCZOS, "gray")
    photo.save(target / path.name, quality=90)
    return str(imagehash.phash(photo))


def libvips(target: Path, path: Path) -> str:
    import pyvips

    photo = pyvips.Image.thumbnail(str(path), 1000, height=1000)
    photo = photo.gravity("centre", 1000, 1000, extend="background", background=128).copy_memory()
    photo.jpegsave(str(target / path.name), Q=90, subsample_mode="on", keep="none")
    return str(imagehash.phash(Image.fromarray(photo.numpy())))


if __name__ == "__main__":
    script, source, folder = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])
    folder.mkdir()
    with ProcessPoolExecutor() as pool:
        work = partial({"pillow": pillow, "libvips": libvips}[script], folder)
        print(len(set(pool.map(work, source.rglob("*.jpg"), chunksize=4))), "distinct results")
