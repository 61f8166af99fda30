"""Boxes, which each mark one insect in a frame, and the crops that are cut for them."""

import hashlib
from collections.abc import Iterable, Sequence
from math import ceil, floor
from typing import NamedTuple

import numpy as np
from PIL import Image

UNIDENTIFIED = "insect"  # How a box without a label is shown and exported.

_MARGIN = 0.15  # Of the box's longer side. Legs and antennae are often left outside it.
_LEAST_MARGIN = 4  # Pixels.


class Box(NamedTuple):
    """In the pixels of the upright original."""

    left: float
    top: float
    right: float
    bottom: float
    label: str | None = None  # None: not identified.

    @classmethod
    def at(cls, edges: Sequence[float], label: str | None = None) -> Box:
        """Rounded, so that it is the same box after a journey through shares or through text."""
        left, top, right, bottom = (round(float(edge), 3) for edge in edges)
        return cls(left, top, right, bottom, label)

    @property
    def place(self) -> str:
        return ",".join(str(round(edge)) for edge in self[:4])


def in_order(boxes: Iterable[Box]) -> list[Box]:
    """Each once, from left to right."""
    return sorted(set(boxes), key=lambda box: (*box[:4], box.label or ""))


def as_edges(boxes: Sequence[Box]) -> np.ndarray:
    """A row for each box: left, top, right, bottom."""
    return np.array([box[:4] for box in boxes], float).reshape(-1, 4)


def areas(edges: np.ndarray) -> np.ndarray:
    return (edges[..., 2:] - edges[..., :2]).clip(min=0).prod(axis=-1)


def sizes(edges: np.ndarray) -> np.ndarray:
    """The side of a square of each box's area."""
    return np.sqrt(areas(edges))


def overlapping(a: np.ndarray, b: np.ndarray, least: float) -> list[tuple[int, int, float]]:
    """The pairs whose intersection over union is at least `least`, with it, in the order of `a`.

    Only neighbours are compared, since a sticky card can hold thousands of insects.
    """
    from scipy.spatial import KDTree

    centres = [(edges[:, :2] + edges[:, 2:]) / 2 for edges in (a, b)]
    reach = (a[:, 2:] - a[:, :2]).max(axis=1) / least / 2
    near = KDTree(centres[1]).query_ball_point(centres[0], reach, p=np.inf, return_sorted=True)
    rows = np.repeat(np.arange(len(a)), [len(columns) for columns in near])
    columns = np.fromiter((column for columns in near for column in columns), int)
    starts = np.maximum(a[rows, :2], b[columns, :2])
    shared = areas(np.hstack([starts, np.minimum(a[rows, 2:], b[columns, 2:])]))
    overlap = shared / (areas(a)[rows] + areas(b)[columns] - shared).clip(min=1e-9)
    enough = overlap >= least
    return list(zip(*(part[enough].tolist() for part in (rows, columns, overlap)), strict=True))


def crop_id(frame: str, box: Box) -> str:
    """The same whatever the box is labelled, so that a new label finds the crop cut already."""
    return hashlib.sha256(f"{frame}#{box.place}".encode()).hexdigest()


def crop_area(box: Box, frame: tuple[int, int]) -> tuple[int, int, int, int]:
    margin = max(_MARGIN * max(box.right - box.left, box.bottom - box.top), _LEAST_MARGIN)
    left, top = (max(0, floor(edge - margin)) for edge in (box.left, box.top))
    return (
        left,
        top,
        min(frame[0], ceil(box.right + margin)),
        min(frame[1], ceil(box.bottom + margin)),
    )


def cut(frame: Image.Image, box: Box) -> Image.Image:
    """Training and the field both cut here, so the model sees the same margin in each."""
    return frame.crop(crop_area(box, frame.size))
