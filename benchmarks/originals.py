"""Camera originals through ingest and dedupe, beside scripts that only resize and hash."""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import mean, median

from benchmarks import field_sets
from benchmarks.figures import Figure
from benchmarks.measuring import measure, new_workspace

_ROUNDS = 3
# With the least times the speed of Pillow, and of libvips.
_SETS = {
    "overlapping frames of a drone survey": (field_sets.survey, 2.5, 1),
    "frames of fixed traps": (field_sets.time_lapse, 2.5, 1),
    "cards and leaves, half of them edited copies": (field_sets.with_copies, 1.5, 0),
}


def run(data: Path, scratch: Path) -> Iterator[Figure]:
    for number, (name, (write, *targets)) in enumerate(_SETS.items()):
        write(data, folder := scratch / str(number))
        sizes = [path.stat().st_size for path in folder.iterdir()]
        rounds = [_round(folder, scratch) for _ in range(_ROUNDS)]
        ours, pillow, libvips = map(median, zip(*rounds, strict=True))
        yield Figure(
            f"`run --until dedupe`, {len(sizes)} {name}, of {mean(sizes) / 1e6:.1f} MB",
            f"{ours:.1f} s: {pillow / ours:.2f} and {libvips / ours:.2f} times as fast",
            f"Pillow: {pillow:.1f} s; libvips: {libvips:.1f} s",
            "{:g} and {:g} times".format(*targets),
            pillow / ours >= targets[0] and libvips / ours >= targets[1],
        )


def _round(photos: Path, scratch: Path) -> list[float]:
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        workspace = new_workspace(Path(folder, "workspace"), "--uploads", photos)
        costs = [measure(workspace, "pestline", "run", "--until", "dedupe")]
        for name in ("pillow", "libvips"):
            script = sys.executable, "-m", "benchmarks.resize_scripts", name
            costs.append(measure(Path(__file__).parents[1], *script, photos, Path(folder, name)))
    return [cost.seconds for cost in costs]
