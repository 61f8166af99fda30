"""The paper's scale, 75,000 photos in 132 classes: a first night, a quiet one and a small one."""

import random
import shutil
from pathlib import Path
from statistics import median

from PIL import Image

from benchmarks.figures import Figure
from benchmarks.measuring import Cost, measure, new_workspace
from benchmarks.mosaics import Mosaic, ip102_photos, write_mosaics
from testbed.site import Site

_PHOTOS = 75_000
_CLASSES = 132


def run(data: Path, scratch: Path) -> list[Figure]:
    sizes = [Image.open(path).size for path in ip102_photos(data)]

    def upload(workspace: Path, numbers: range) -> None:
        mosaics = []
        for number in numbers:
            size = random.Random(number).choice(sizes)
            path = workspace / "uploads" / f"class {number % _CLASSES}" / f"{number}.jpg"
            mosaics.append(Mosaic(path, size, min(200, min(size) // 4), 85))
        write_mosaics(mosaics, data)

    def night(workspace: Path) -> Cost:
        return measure(workspace, "pestline", "run", "--until", "validate")

    tenth = new_workspace(scratch / "tenth")
    Site(tenth).set_params(dataset={"min_per_class": 10})
    upload(tenth, range(_PHOTOS // 10))
    small = night(tenth)
    shutil.rmtree(tenth)

    whole = new_workspace(scratch / "whole")
    upload(whole, range(_PHOTOS))
    first = night(whole)
    quiet = night(whole)
    upload(whole, range(_PHOTOS, _PHOTOS + _PHOTOS // 100))
    next_ = night(whole)
    help_, status = (
        median(measure(whole, "pestline", word).seconds for _ in range(5))
        for word in ("--help", "status")
    )
    growth, share = first.seconds / small.seconds, next_.seconds / first.seconds
    return [
        Figure(
            "A first night through `validate`, 75,000 photos",
            f"{first}: {growth:.1f} times",
            f"7,500 photos: {small}",
            "12 times, 4 GB",
            growth <= 12 and first.gigabytes < 4,
        ),
        Figure("Then nothing new", str(quiet), target="2.5 s", met=quiet.seconds < 2.5),
        Figure("Then 1% new", f"{next_}: {share:.1%} of the first", target="7%", met=share < 0.07),
        Figure("`pestline --help`", f"{help_:.2f} s", target="0.3 s", met=help_ <= 0.3),
        Figure("`pestline status` there", f"{status:.2f} s", target="1 s", met=status <= 1),
    ]
