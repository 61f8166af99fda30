"""Large inputs, seeded, from real photos: no two are copies, and none is easier to decode."""

import random
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from PIL import Image

_TURNS = (None, *Image.Transpose)


class Mosaic(NamedTuple):
    path: Path
    size: tuple[int, int]
    tile: int  # The side of a patch, which keeps the scale of the photo that it is cut from.
    quality: int


def ip102_photos(data: Path) -> list[Path]:
    return sorted((data / "ip102-rice").rglob("*.jpg"))


def write_mosaics(mosaics: Sequence[Mosaic], data: Path) -> None:
    with ProcessPoolExecutor() as pool:
        list(pool.map(partial(_write, data), mosaics, chunksize=16))


@cache
def _material(data: Path) -> list[Image.Image]:
    photos = (Image.open(path) for path in ip102_photos(data))
    return [photo.convert("RGB") for photo in photos if 200 <= min(photo.size) <= 500]


def _write(data: Path, mosaic: Mosaic) -> None:
    rng, side = random.Random(mosaic.path.name), mosaic.tile
    picture = Image.new("RGB", mosaic.size)
    # Each mosaic has a grid of its own: one that all shared would be a common background.
    for top in range(-rng.randrange(side), picture.height, side):
        for left in range(-rng.randrange(side), picture.width, side):
            photo = rng.choice(_material(data))
            x, y = rng.randint(0, photo.width - side), rng.randint(0, photo.height - side)
            patch, turn = photo.crop((x, y, x + side, y + side)), rng.choice(_TURNS)
            picture.paste(patch if turn is None else patch.transpose(turn), (left, top))
    mosaic.path.parent.mkdir(parents=True, exist_ok=True)
    picture.save(mosaic.path, quality=mosaic.quality)
