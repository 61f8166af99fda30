"""Each command in a small workspace, and in one of ten times its size."""

import sys
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path

from benchmarks.figures import Figure
from benchmarks.measuring import measure
from testbed.annotations import voc
from testbed.site import BEETLE, FRAME_SIZE, HOPPER, MOTH, Site, trap_frame

_PHOTOS, _FRAMES, _TIMES = 100, 20, 10  # The photos are of each class.
_OPEN = "import pestline; own = pestline.open('.'); own.sightings; list(own.split('test'))"
_NETWORK = {
    "title": "A network",
    "contact": "Its office",
    "sampling_design": "targeted",
    "capture_method": "timeLapse",
    "timezone": "UTC",
}
_COMMANDS = [
    "counts",
    "counts --csv counted",
    "export coco --format coco",
    "export camtrap --format camtrap-dp",
    "export onnx --format onnx",
    "sheet spot spot.xlsx",
    "decide spot.xlsx --dry-run",
    "detect frames",
    "score uploads",
    "resurvey",
    "prune --keep 1",
    "erase --device trap0 --yes",
    "restore ../remote ../restored",
]


def run(data: Path, scratch: Path) -> Iterator[Figure]:
    small, large = (_seconds(_after_two_nights(scratch / str(n), n)) for n in (1, _TIMES))
    for name, seconds in small.items():
        growth = large[name] / seconds
        yield Figure(
            f"`{name}`",
            f"{seconds:.1f} s; {large[name]:.1f} s",
            target=f"{_TIMES} times",
            met=growth <= _TIMES,
        )


def _after_two_nights(folder: Path, times: int) -> Site:
    site = Site.create(folder / "site", str(folder / "remote"))
    site.set_params(sources={"frames": {"uri": "frames", "kind": "frames"}}, network=_NETWORK)
    site.workspace.devices.write_text("device,lat,lon\ntrap0,55,9\ntrap1,56,9\n")
    for number in range(_FRAMES * times):
        stem = f"trap{number % 2}-{datetime(2025, 1, 1, 22) + timedelta(number):%Y%m%d%H%M%S}"
        frame, boxes = trap_frame(number)
        site.upload(f"../frames/{stem}.jpg", frame)
        for key, text in voc(stem, FRAME_SIZE, boxes).items() if number % 5 < 2 else ():
            site.upload(f"../frames/{key}", text)
    for seeds in (range(_PHOTOS * times), range(_PHOTOS * times, _PHOTOS * times + 10)):
        for species in (BEETLE, HOPPER, MOTH):
            site.upload_insects(species, seeds)
        site.pestline("run")
    return site


def _seconds(site: Site) -> dict[str, float]:
    seconds = {"pestline.open": measure(site.root, sys.executable, "-c", _OPEN).seconds}
    return seconds | {
        one: measure(site.root, "pestline", *one.split()).seconds for one in _COMMANDS
    }
