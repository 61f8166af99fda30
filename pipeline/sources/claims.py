"""What a label table or an annotation file says of a photo. The store keeps these, as JSON."""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from pipeline.formats.spreadsheet import TableError

GUESSES = "it holds a detector's guesses, which are never labels"


class Form(StrEnum):
    ROW = "row"  # Of a table.
    BOX = "box"  # The class of some of an annotation's boxes.
    NUMBERED = "numbered"  # The same, as a number.
    NAME = "name"  # The name of the class whose number is in `file`.


class Units(StrEnum):
    PIXELS = "pixels"
    UPRIGHT_PIXELS = "upright pixels"  # From a tool that always turns a frame as its EXIF says.
    SHARES = "shares"  # Of the frame's width and height.


class Claim(NamedTuple):
    row: int
    file: str
    label: str
    device: str = ""
    taken: str = ""  # ISO 8601
    track: str = ""
    split: str = ""
    form: str = Form.ROW
    # Left, top, right and bottom of each box with this label. If empty, the file has no insects.
    boxes: Sequence[Sequence[float]] | None = None
    units: str = Units.PIXELS
    size: Sequence[float] | None = None  # The width and height that it states.


class NotALabelTableError(TableError):
    """Some other file, such as a sensor's log. The message is the reason for ignoring it."""
