"""What any finder gives: boxes with scores."""

from typing import NamedTuple, Protocol, Self

import numpy as np
from PIL import Image

from pipeline.limits import MAX_FRAME_BOXES
from pipeline.photos.boxes import overlapping

_SAME_INSECT = 0.35  # The overlap from which the weaker of two boxes is dropped.


class Found(NamedTuple):
    """The best first."""

    edges: np.ndarray  # Left, top, right and bottom, in the frame's pixels.
    scores: np.ndarray

    @classmethod
    def distinct(cls, edges: np.ndarray, scores: np.ndarray) -> Self:
        order = np.argsort(-scores, kind="stable")[:MAX_FRAME_BOXES]
        edges, scores = edges[order], scores[order]
        kept = np.ones(len(order), bool)
        for better, worse, _ in overlapping(edges, edges, _SAME_INSECT):
            if better < worse and kept[better]:
                kept[worse] = False
        return cls(edges[kept], scores[kept])

    def above(self, score: float) -> Self:
        enough = self.scores >= score
        return type(self)(self.edges[enough], self.scores[enough])


class Finder(Protocol):
    """Safe to share between threads."""

    id: str
    threshold: float  # The score from which a box counts as an insect.

    def find(self, frame: Image.Image, least_score: float) -> Found: ...
