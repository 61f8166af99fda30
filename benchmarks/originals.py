"""Camera originals through ingest and dedupe, beside scripts that only resize and hash."""

import random
import sys
from pathlib import Path

from benchmarks.figures import Figure
from benchmarks.measuring import measure, new_workspace
from benchmarks.mosaics import Mosaic, write_mosaics
from pipeline.dataset.links import read_links
from pipeline.workspace.paths import Workspace

_PHOTOS = 500
_SIZES = [(3840, 2160), (3600, 2700), (4000, 2250), (3264, 2448)]  # 8 to 10 MP
_TARGETS = {"pillow": 4.0, "libvips": 1.5}


def run(data: Path, scratch: Path) -> list[Figure]:
    rng, photos = random.Random(0), scratch / "photos"
    mosaics = [
        Mosaic(photos / f"moth/{n}.jpg", rng.choice(_SIZES), 200, 85) for n in range(_PHOTOS)
    ]
    write_mosaics(mosaics, data)
    megabytes = sum(mosaic.path.stat().st_size for mosaic in mosaics) / _PHOTOS / 10**6

    workspace = new_workspace(scratch / "workspace", "--uploads", photos)
    ours = measure(workspace, "pestline", "run", "--until", "dedupe").seconds
    links = len(read_links(Workspace(workspace).links))

    def script(name: str) -> float:
        command = sys.executable, "-m", "benchmarks.resize_scripts", name, photos, scratch / name
        return measure(Path(__file__).parents[1], *command).seconds

    work = f"`run --until dedupe`, {_PHOTOS} originals of 8 to 10 MP and {megabytes:.1f} MB"
    peers = {name: script(name) for name in _TARGETS}
    floor = script("floor")
    return [
        *(
            Figure(
                work,
                f"{ours:.1f} s: {seconds / ours:.1f} times as fast",
                f"{name} and imagehash in a pool: {seconds:.1f} s",
                f"{_TARGETS[name]:g} times",
                seconds / ours >= _TARGETS[name],
            )
            for name, seconds in peers.items()
        ),
        Figure(work, f"{links} pairs linked", f"Only decoding them, in a pool: {floor:.1f} s"),
    ]
