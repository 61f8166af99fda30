"""From what annotations claim of one frame to its boxes, upright and in pixels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pipeline.dataset.taxonomy import Taxonomy, class_key
from pipeline.limits import MAX_FRAME_BOXES
from pipeline.photos.boxes import Box, areas, as_edges, in_order, overlapping
from pipeline.sources.claims import Claim, Units
from pipeline.sources.words import names_an_insect

_LEAST_INSIDE = 0.25  # Of a box. An insect at the edge is often boxed past it.
_LEAST_SIDE = 1  # Pixel.
_SAME_BOX = 0.7  # The overlap from which two annotations mean one insect.
_SMALL = 0.15  # A box's size, as a share of its photo's.
# For each EXIF orientation: whether to swap the axes, and then to mirror across and down.
_TURNS = {
    2: (False, True, False),
    3: (False, True, True),
    4: (False, False, True),
    5: (True, False, False),
    6: (True, True, False),
    7: (True, True, True),
    8: (True, False, True),
}


class Annotation(NamedTuple):
    """What one file claims of one frame."""

    source: str
    key: str
    claims: Sequence[Claim]
    drawn_on: str | None  # The source's `boxes`.


class Shape(NamedTuple):
    width: int  # Upright.
    height: int
    orientation: int


class Fault(NamedTuple):
    source: str  # Of the annotation.
    key: str
    text: str


class _UnusableError(Exception):
    """The message says why none of an annotation's boxes can be placed."""


def place_boxes(
    annotations: Sequence[Annotation], frame: Shape, taxonomy: Taxonomy
) -> tuple[list[Box] | None, list[Fault]]:
    """No boxes mean no insects, so a frame whose boxes are all unusable gets None."""
    boxes: list[Box] | None = None
    faults = []
    for annotation in annotations:
        try:
            own, skipped = _placed(annotation, frame, taxonomy)
        except _UnusableError as error:
            own, skipped = [], [str(error)]
        if own or not skipped:
            boxes, disagreements = _merged(boxes or [], own, taxonomy)
            skipped += disagreements
        faults += [Fault(annotation.source, annotation.key, text) for text in skipped]
    return boxes and in_order(boxes), faults


def shows_a_frame(
    claims: Sequence[Claim], area: float, has_label: bool, taxonomy: Taxonomy
) -> bool:
    """Whether the boxes of an upload show that it is no photo of one class."""
    boxed = [claim for claim in claims if claim.boxes is not None]
    classes = {_class_of(c.label, taxonomy) for c in boxed if names_an_insect(c.label, taxonomy)}
    if not boxed or (has_label and not classes):
        return False
    shares = np.concatenate(
        [areas(_edges([c])) / (1 if c.units == Units.SHARES else area) for c in boxed]
    )
    return len(classes) > 1 or bool((shares < _SMALL**2).all())


def _placed(
    annotation: Annotation, frame: Shape, taxonomy: Taxonomy
) -> tuple[list[Box], list[str]]:
    claims = annotation.claims
    labels = [
        claim.label if names_an_insect(claim.label, taxonomy) else None
        for claim in claims
        for _ in claim.boxes or ()
    ]
    if len(labels) > MAX_FRAME_BOXES:
        raise _UnusableError(f"has more than the limit of {MAX_FRAME_BOXES:,} boxes")
    given = _edges(claims)
    upright = _upright(given, annotation, frame) if labels else given
    inside = upright.clip(0, [frame.width, frame.height] * 2)
    boxes, skipped = [], []
    for label, own, whole, part in zip(labels, given, upright, inside, strict=True):
        if not np.isfinite(own).all():
            skipped.append("has a box that lacks a number")
        elif (whole[2:] - whole[:2]).min() < _LEAST_SIDE:
            skipped.append(f"has a box of no area, at {_shown(own)}")
        elif (
            areas(part) < _LEAST_INSIDE * areas(whole) or (part[2:] - part[:2]).min() < _LEAST_SIDE
        ):
            skipped.append(f"has a box outside it, at {_shown(own)}")
        else:
            boxes.append(Box.at(part, label))
    return boxes, skipped


def _upright(edges: np.ndarray, annotation: Annotation, frame: Shape) -> np.ndarray:
    claim, size = annotation.claims[0], (frame.width, frame.height)
    swaps, *mirrors = _TURNS.get(frame.orientation, (False, False, False))
    views = {"upright": size} | (
        {"stored": size[::-1] if swaps else size} if frame.orientation in _TURNS else {}
    )
    view = _view(edges, annotation, views)
    if claim.units == Units.SHARES:
        edges = edges * (views[view] * 2)
    if view == "upright":
        return edges
    edges = edges[:, [1, 0, 3, 2] if swaps else [0, 1, 2, 3]]
    for axis in np.flatnonzero(mirrors):
        edges[:, [axis, axis + 2]] = size[axis] - edges[:, [axis + 2, axis]]
    return edges


def _view(edges: np.ndarray, annotation: Annotation, views: dict[str, tuple[int, int]]) -> str:
    """Which of `views`, the frame as it is shown and as it is stored, the boxes were drawn on."""
    claim = annotation.claims[0]
    fitting = [view for view, size in views.items() if not claim.size or tuple(claim.size) == size]
    if claim.size and not fitting:
        stated, real = ("{:g}×{:g}".format(*size) for size in (claim.size, views["upright"]))
        raise _UnusableError(f"is {real}, and its boxes are for {stated}")
    if len(fitting) == 1 or claim.units == Units.UPRIGHT_PIXELS:
        return fitting[0]
    if annotation.drawn_on:
        return annotation.drawn_on
    holding = [view for view in fitting if not (edges[:, 2:] > np.add(views[view], 1)).any()]
    if len(holding) == 1:
        return holding[0]
    raise _UnusableError(
        "is turned by its EXIF, and nothing tells whether its boxes are: set the source's `boxes` "
        "to `upright` if they were drawn on it as a viewer shows it, or else to `stored`"
    )


def _merged(old: list[Box], new: list[Box], taxonomy: Taxonomy) -> tuple[list[Box], list[str]]:
    """A data set may come in two formats, or be exported twice."""
    boxes = old + new
    edges = as_edges(boxes)
    first = list(range(len(boxes)))
    for a, b, _ in overlapping(edges, edges, _SAME_BOX):
        if a < b and (a < len(old) <= b or boxes[a].place == boxes[b].place):
            first[b] = min(first[b], first[a])
    named: dict[int, dict[str, str]] = {at: {} for at in first}
    for at, box in zip(first, boxes, strict=True):
        if box.label:
            named[at].setdefault(_class_of(box.label, taxonomy), box.label)
    merged = [
        boxes[at]._replace(label=min(labels.values()) if len(labels) == 1 else None)
        for at, labels in named.items()
    ]
    return merged, [
        f"has a box at {boxes[at].place} that is both " + " and ".join(map(repr, labels.values()))
        for at, labels in named.items()
        if len(labels) > 1
    ]


def _class_of(label: str, taxonomy: Taxonomy) -> str:
    return class_key(taxonomy.taxon(label).name)


def _edges(claims: Sequence[Claim]) -> np.ndarray:
    return np.array([box for claim in claims for box in claim.boxes or ()], float).reshape(-1, 4)


def _shown(edges: np.ndarray) -> str:
    return ",".join(f"{edge:g}" for edge in edges)
