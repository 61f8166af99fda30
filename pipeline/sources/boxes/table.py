"""The boxes of a label table that has a row for each."""

import re
import unicodedata
from collections.abc import Sequence

from pipeline.formats.spreadsheet import Row
from pipeline.sources.boxes.formats import EDGES, number, stated_size
from pipeline.sources.claims import Claim, Form

_NUMBERS = (*EDGES, "width", "height")


def with_boxes(claims: Sequence[Claim], rows: Sequence[Row]) -> list[Claim]:
    """A table without any box may be a form that nobody has filled in, so it says nothing."""
    if not all(any(row.cells[edge] for row in rows) for edge in EDGES):
        return list(claims)
    cells = [[unicodedata.normalize("NFKC", row.cells[name]) for name in _NUMBERS] for row in rows]
    marks = _grouping_marks({cell for own in cells for cell in own})
    return [
        _with_box(claim, *(cell.translate(marks) for cell in own))
        for claim, own in zip(claims, cells, strict=True)
    ]


def _grouping_marks(cells: set[str]) -> dict[int, None]:
    """A comma or point groups thousands if it always could: no frame is 20,000 pixels wide."""
    marks = [
        mark
        for mark in ",."
        if all(
            re.fullmatch(rf"1?\d(?<!^0)[{mark}]\d{{3}}([.,]\d+)?", c) for c in cells if mark in c
        )
    ]
    return dict.fromkeys(map(ord, [" ", *marks]))


def _with_box(claim: Claim, *cells: str) -> Claim:
    """A row with neither a box nor a label says that its frame has no insects."""
    *edges, width, height = cells
    if claim.label and not any(edges):
        return claim
    boxes = [[number(edge) for edge in edges]] if any(edges) else []
    return claim._replace(form=Form.BOX, boxes=boxes, size=stated_size(width, height))
