"""How well a finder finds and counts the insects of boxed frames."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from scipy.ndimage import gaussian_filter1d

from pipeline.dataset.finder_scores import FinderScores
from pipeline.photos.boxes import overlapping
from pipeline.processes import usable_cores
from training.field.finder import TrainedFinder
from training.field.found import Found
from training.finder.frames import Frame

LEAST_SCORE = 0.05  # Weaker boxes add nothing to average precision.

_HIT = 0.5  # The overlap with a true box.
_RECALLS = np.linspace(0, 1, 101)
_THRESHOLDS = np.arange(10, 90) / 100
_COUNT_WEIGHT = 0.3


class Marked(NamedTuple):
    """Every box found in some frames, the best first."""

    scores: np.ndarray
    is_hit: np.ndarray
    frames: np.ndarray  # The number of each one's frame.
    insects: np.ndarray  # How many each frame really has.

    @classmethod
    def of(cls, found: Sequence[Found], truths: Sequence[np.ndarray]) -> Self:
        scores = np.concatenate([one.scores for one in found])
        hits = np.concatenate([_hits(*pair) for pair in zip(found, truths, strict=True)])
        frames = np.repeat(np.arange(len(found)), [len(one.scores) for one in found])
        order = np.argsort(-scores, kind="stable")
        return cls(scores[order], hits[order], frames[order], np.array([len(t) for t in truths]))

    def average_precision(self, draws: np.ndarray | None = None) -> float:
        """As COCO's AP50, with no cap on a frame's boxes. Each frame counts `draws` times."""
        draws = np.ones(len(self.insects)) if draws is None else draws
        hits, boxes = np.cumsum(draws[self.frames] * self.is_hit), np.cumsum(draws[self.frames])
        precision = np.append(hits / boxes.clip(min=1), 0)
        best_from = np.maximum.accumulate(precision[::-1])[::-1]
        recall = hits / max(1, draws @ self.insects)
        return float(best_from[np.searchsorted(recall, _RECALLS)].mean())

    def f1(self, threshold: float) -> float:
        hits = self.is_hit[self.scores >= threshold]
        return float(2 * hits.sum() / max(1, len(hits) + self.insects.sum()))

    def count_error(self, threshold: float) -> float:
        """The frames' differences from their true counts, over the true total."""
        counts = np.bincount(self.frames[self.scores >= threshold], minlength=len(self.insects))
        return float(np.abs(counts - self.insects).sum() / max(1, self.insects.sum()))

    def best_threshold(self) -> float:
        """For finding and counting both. Smoothed, as a few frames give a jagged curve."""
        merit = [
            self.f1(one) - _COUNT_WEIGHT * min(1, self.count_error(one)) for one in _THRESHOLDS
        ]
        return float(_THRESHOLDS[gaussian_filter1d(merit, 2, mode="nearest").argmax()])

    def summary(self, threshold: float) -> FinderScores:
        return FinderScores(
            frames=len(self.insects),
            insects=self.insects.sum(),
            ap50=self.average_precision(),
            f1=self.f1(threshold),
            count_error=self.count_error(threshold),
        )


def mark(file: Path, frames: Sequence[Frame]) -> Marked:
    """What is scored is the ONNX file itself, as the field runs it."""
    finder = TrainedFinder(file, threads=1 if len(frames) > 1 else 0)
    with ThreadPoolExecutor(usable_cores()) as threads:
        found = threads.map(
            lambda one: finder.find(one.place.load().content(), LEAST_SCORE), frames
        )
        return Marked.of(list(found), [frame.edges for frame in frames])


def _hits(found: Found, truth: np.ndarray) -> np.ndarray:
    """Each box in turn takes the true box that it overlaps most, of those that are left."""
    is_hit, taken = np.zeros(len(found.scores), bool), set()
    pairs = overlapping(found.edges, truth, _HIT)
    for box, insect, _ in sorted(pairs, key=lambda pair: (pair[0], -pair[2])):
        if not is_hit[box] and insect not in taken:
            is_hit[box] = True
            taken.add(insect)
    return is_hit
