"""Boxes as FiftyOne keeps them: a label, and a corner and a size in shares of the frame."""

from collections.abc import Sequence

from pipeline.dataset.taxonomy import Taxonomy
from pipeline.photos.boxes import UNIDENTIFIED, Box, in_order
from pipeline.sources.words import names_an_insect

Detections = Sequence[tuple[str, Sequence[float]]]

_LEAST_SIDE = 1  # Pixel. A click that slips draws less.


def as_detections(boxes: Sequence[Box], size: Sequence[int]) -> Detections:
    width, height = size
    return [
        (label or UNIDENTIFIED, [x / width, y / height, (right - x) / width, (bottom - y) / height])
        for x, y, right, bottom, label in boxes
    ]


def as_boxes(detections: Detections, size: Sequence[int], taxonomy: Taxonomy) -> tuple[Box, ...]:
    boxes = []
    for label, shares in detections:
        x, y, width, height = shares or (0, 0, 0, 0)
        edges = zip((x, y, x + width, y + height), [*size, *size], strict=True)
        name = label if label and names_an_insect(label, taxonomy) else None
        box = Box.at([min(max(share, 0), 1) * side for share, side in edges], name)
        if min(box.right - box.left, box.bottom - box.top) >= _LEAST_SIDE:
            boxes.append(box)
    return tuple(in_order(boxes))
