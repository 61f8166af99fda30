"""`pestline detect`: the insects in files and folders of frames."""

import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from pipeline.dataset.taxonomy import Taxonomy
from pipeline.errors import PestlineError
from pipeline.formats.prose import count_of, label_counts, shown
from pipeline.photos.boxes import UNIDENTIFIED
from pipeline.photos.decode import decode
from training.field.classifier import FieldModel
from training.field.contrast import ContrastFinder
from training.field.files import Files
from training.field.insects import Insect, Insects, insects_in, load_finder

_INK = (255, 0, 200)  # No sheet, card or leaf has this colour.


@dataclass(frozen=True)
class Detection:
    finder: Path | None  # None: the contrast finder.
    model: Path | None
    taxonomy: Taxonomy
    least_score: float | None
    draw_into: Path | None


def detection_lines(detection: Detection, paths: Sequence[str], as_json: bool) -> Iterator[str]:
    files, line = Files(paths), _as_json if as_json else _in_words
    finder = load_finder(detection.finder, files.threads)
    model = FieldModel(detection.model, files.threads) if detection.model else None
    drawings = _drawings(files.names, detection.draw_into) if detection.draw_into else {}

    def detect(file: str, data: bytes) -> str:
        frame = decode(data).image
        found = insects_in(frame, finder, model, detection.taxonomy, detection.least_score)
        if drawings:
            drawings[file].parent.mkdir(parents=True, exist_ok=True)
            _draw(frame, found.insects)
            frame.save(drawings[file], "JPEG", quality=90)
        return line(file, found)

    return files.each(detect)


def _drawings(files: Sequence[str], folder: Path) -> dict[str, Path]:
    """In the frames' own subfolders, since traps use the same names."""
    if folder.is_file():
        raise PestlineError(f"{folder} is a file: name a folder for the drawn frames.")
    whole = {file: Path(os.path.normpath(Path(file).absolute())) for file in files}
    top = os.path.commonpath([path.parent for path in whole.values()] or [folder])
    return {file: folder / f"{path.relative_to(top)}.boxes.jpg" for file, path in whole.items()}


def _draw(frame: Image.Image, insects: Sequence[Insect]) -> None:
    line = max(1, round(max(frame.size) / 1000))
    pen, font = ImageDraw.Draw(frame), ImageFont.load_default(8 + 4 * line)
    for insect in insects:
        left, top, right, bottom = insect.box
        pen.rectangle((left - line, top - line, right + line, bottom + line), None, _INK, line)
        if insect.label:
            words = f"{insect.label} {insect.confidence:.0%}"
            pen.text(
                (left, bottom + 2 * line), words, _INK, font, stroke_width=1, stroke_fill="white"
            )


def _as_json(file: str, found: Insects) -> str:
    return json.dumps({"path": file} | found.model_dump())


def _in_words(file: str, found: Insects) -> str:
    words = f"{shown(file)}: {count_of(len(found.insects), UNIDENTIFIED)}"
    if found.model and found.insects:
        words += f" ({label_counts(insect.label for insect in found.insects)})"
    return words + (", by contrast" if found.finder == ContrastFinder.id else "")
