"""What a label table or an annotation file says of a photo. The store keeps these, as JSON."""

from enum import StrEnum
from typing import NamedTuple

from pipeline.formats.spreadsheet import TableError

GUESSES = "it holds a detector's guesses, which are never labels"


class Form(StrEnum):
    ROW = "row"  # Of a table.
    BOX = "box"  # The class of some of an annotation's boxes.
    NUMBERED = "numbered"  # The same, as a number.
    NAME = "name"  # The name of the class whose number is in `file`.


class Claim(NamedTuple):
    row: int
    file: str
    label: str
    device: str = ""
    taken: str = ""  # ISO 8601
    track: str = ""
    split: str = ""
    form: str = Form.ROW


class NotALabelTableError(TableError):
    """Some other file, such as a sensor's log. The message is the reason for ignoring it."""
