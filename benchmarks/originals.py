"""Camera originals through ingest and dedupe, beside scripts that only resize and hash."""

import random
import sys
from pathlib import Path

from benchmarks.figures import Figure
from benchmarks.measuring import measure, new_workspace
from benchmarks.mosaics import Mosaic, write_mosaics
from pipeline.dedupe.links import read_links
from pipeline.workspace import Workspace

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
    ours = measure(workspace, "pestline", "run", "--until", "dedupe")
    links = len(read_links(Workspace(workspace).links))
    figures = []
    for script, target in _TARGETS.items():
        command = (
            sys.executable,
            "-m",
            "benchmarks.resize_scripts",
            script,
            photos,
            scratch / script,
        )
        peer = measure(Path(__file__).parents[1], *command)
        ratio = peer.seconds / ours.seconds
        figures.append(
            Figure(
                f"`run --until dedupe`, {_PHOTOS} originals of 8 to 10 MP and {megabytes:.1f} MB",
                f"{ours.seconds:.1f} s: {ratio:.1f} times as fast; {links} pairs linked",
                f"{script} and imagehash: {peer.seconds:.1f} s",
                f"{target:g} times",
                ratio >= target,
            )
        )
    return figures
