"""The demo's uploads: synthetic insects, with the faults that real uploads have."""

import re
import sys
from collections.abc import Iterator
from datetime import date, timedelta
from importlib.util import find_spec
from pathlib import Path
from shlex import quote

from PIL import Image, ImageOps

from pestline.demo.insects import SPECIES, as_jpeg, draw_insect
from pestline.demo.trap import draw_frame
from pipeline.errors import PestlineError
from pipeline.formats.spreadsheet import write_table
from pipeline.photos.boxes import UNIDENTIFIED
from pipeline.progress import log
from pipeline.releases.create import create_workspace
from pipeline.sources.boxes.formats import EDGES
from pipeline.sources.params import Source, Sources
from pipeline.workspace.paths import Workspace

_LICENCE = "Synthetic pictures drawn by pestline; no real insects"
_FINDER_STEPS = 120  # Drawn insects on a plain card are quickly learnt.
_THRESHOLD = 2  # So low that the demo shows an alert.
_BOXED_FRAMES, _FRAMES = 8, 10


def prepare_demo(folder: Path) -> Workspace:
    """A demo that is already there is used again, with whatever was tried in it."""
    workspace = Workspace(folder.resolve())
    known = Sources.load(workspace).named if workspace.params.exists() else {}
    if known and all(source.licence == _LICENCE for source in known.values()):
        return workspace
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise PestlineError(f"{folder} is not empty: name a new folder for the demo.")
    log.info("Drawing synthetic insects into %s", folder)
    sources = {
        "uploads": Source(uri=str(workspace.root / "uploads"), licence=_LICENCE),
        "trap": Source(uri=str(workspace.root / "trap"), kind="frames", licence=_LICENCE),
    }
    for name, files in (("uploads", _uploads()), ("trap", _trap())):
        for key, data in files:
            workspace.write(workspace.root / name / key, data)
    create_workspace(folder, sources, remote=None)
    params = re.sub(rb"steps: \d+", b"steps: %d" % _FINDER_STEPS, workspace.params.read_bytes())
    workspace.write(workspace.params, params)
    moth = [list(SPECIES)[2], _THRESHOLD, "Your own advice would stand here."]
    workspace.write(workspace.taxonomy, write_table(["class", "threshold", "advice"], [moth]))
    return workspace


def next_steps(workspace: Workspace) -> str:
    activate = Path(sys.executable).with_name("activate")
    beetle = next(iter(SPECIES))
    commands = {
        f"cd {quote(str(workspace.root))}": "",
        **({f". {quote(str(activate))}": ""} if activate.exists() else {}),
        f"pestline explain '{beetle}/002-cropped.jpg'": "why a file was dropped",
        "pestline predict uploads/unlabelled": "classify photos",
        "pestline detect trap/new --draw drawn": "find and name the insects in frames",
        "pestline counts --device trap1": "what a trap caught, by date",
        **({"pestline review": "fix wrong labels and boxes"} if find_spec("fiftyone") else {}),
        "pestline sheet wrong-labels labels.xlsx": "likely wrong labels, as a workbook",
        "pestline run": "another night, with your fixes",
    }
    lines = [
        f"  {command}  # {why}" if why else f"  {command}" for command, why in commands.items()
    ]
    return "\n".join(
        [
            "These pictures are synthetic, so the scores say nothing about real insects.",
            f"Open the report, {workspace.latest_report}, and then try:",
            *lines,
            "For your own photos: pestline init DIR --uploads s3://bucket/prefix",
        ]
    )


def _uploads() -> Iterator[tuple[str, bytes]]:
    beetle, hopper, moth, weevil = SPECIES
    for species, count in ((beetle, 125), (hopper, 115), (moth, 110), (weevil, 30)):
        for seed in range(count):
            yield f"{species}/{seed:03d}.jpg", as_jpeg(draw_insect(species, seed))

    for species, mistaken_for in ((beetle, hopper), (hopper, moth), (moth, beetle)):
        originals = [draw_insect(species, seed) for seed in range(5)]
        yield f"{species}/000-sent-twice.jpg", as_jpeg(originals[0])
        yield f"{species}/001-half-size.jpg", as_jpeg(originals[1].reduce(2), quality=60)
        yield f"{species}/002-cropped.jpg", as_jpeg(ImageOps.crop(originals[2], 24))
        yield f"{species}/003-mirrored.jpg", as_jpeg(ImageOps.mirror(originals[3]))
        yield f"{mistaken_for}/004-other-label.jpg", as_jpeg(originals[4], quality=70)
        for seed in range(200, 205):
            yield f"{mistaken_for}/{seed}-wrong-folder.jpg", as_jpeg(draw_insect(species, seed))

    for number, species in enumerate(list(SPECIES) * 3):
        yield f"unlabelled/{number:03d}.jpg", as_jpeg(draw_insect(species, 300 + number))
    yield f"{beetle}/cut-short.jpg", as_jpeg(draw_insect(beetle, 400))[:4000]
    yield f"{moth}/lens-cap.jpg", as_jpeg(Image.new("RGB", (480, 360)))


def _trap() -> Iterator[tuple[str, bytes]]:
    """A frame a week. Someone has boxed the older ones, and named every other insect."""
    rows = []
    for week in range(_FRAMES):
        frame, boxes = draw_frame(week, list(SPECIES)[:3])
        name = f"trap1-{date(2024, 5, 6) + timedelta(weeks=week):%Y%m%d}080000.jpg"
        yield f"{'boxed' if week < _BOXED_FRAMES else 'new'}/{name}", as_jpeg(frame)
        if week < _BOXED_FRAMES:
            rows += [
                (name, *frame.size, box.label if n % 2 else UNIDENTIFIED, *box[:4])
                for n, box in enumerate(boxes)
            ]
    yield "boxed/boxes.csv", write_table(["filename", "width", "height", "class", *EDGES], rows)
