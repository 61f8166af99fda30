"""A trained finder in the field: one ONNX file, run tile by tile so that memory is bounded."""

import math
from collections.abc import Iterator
from itertools import pairwise, product
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from pipeline.photos.boxes import sizes
from pipeline.photos.measures import brightness_of
from training.field.found import Found
from training.field.levels import Levels
from training.field.onnx_file import INPUT, OnnxFile, open_onnx

OUTPUTS = ["scores", "reaches"]
STRIDE = 4  # Pixels to a cell of the outputs.
MULTIPLE = 16  # Of an input's sides.
GREY = 115  # What lies outside a frame.

_TILE = 1536
_CONTEXT = 64  # Pixels that a tile sees of its neighbours.
_MOST_GAIN = 2.5
_SLACK = 1.25  # Neighbouring levels overlap, since the size of a box is an estimate.


class TrainedFinder:
    def __init__(self, file: Path | OnnxFile, threads: int = 0) -> None:
        self._session, about = open_onnx(file, "finder", "levels", threads)
        self.id: str = about["id"]
        self.threshold: float = about["threshold"]
        self.levels = Levels.model_validate(about["levels"])
        self._dim: float = about.get("dim", 0)

    def find(self, frame: Image.Image, least_score: float) -> Found:
        frame, edges, scores = self._lit(frame), [], []
        for level in range(self.levels.count):
            size = self.levels.size_of(level, frame)
            for (left, right), (top, bottom) in product(*map(_spans, size)):
                found = self._in_tile(frame, level, (left, top, right, bottom), least_score)
                own = self.levels.holds(level, sizes(found.edges), _SLACK)
                edges.append(found.edges[own] * np.tile(np.divide(frame.size, size), 2))
                scores.append(found.scores[own])
        inside = np.concatenate(edges).clip(0, frame.size * 2)
        return Found.distinct(inside, np.concatenate(scores))

    def _lit(self, frame: Image.Image) -> Image.Image:
        """In light that it has not learnt, as at dusk, it would miss a third of the insects."""
        gain = min(self._dim / max(1, brightness_of(frame)), _MOST_GAIN)
        return frame.point(lambda level: min(255, round(level * gain))) if gain > 1 else frame

    def _in_tile(
        self, frame: Image.Image, level: int, tile: tuple[int, int, int, int], least_score: float
    ) -> Found:
        """The insects whose centres are in it, in the level's pixels."""
        start = np.maximum(np.subtract(tile[:2], _CONTEXT), 0)
        end = np.minimum(np.add(tile[2:], _CONTEXT), self.levels.size_of(level, frame))
        pixels = self.levels.pixels(level, frame, (*start.tolist(), *end.tolist()))
        right, bottom = (start - end) % MULTIPLE
        padded = np.pad(pixels, ((0, bottom), (0, right), (0, 0)), constant_values=GREY)
        scores, reaches = self._session.run(OUTPUTS, {INPUT: padded})
        is_peak = scores == cv2.dilate(scores, np.ones((3, 3), np.uint8))
        rows, columns = np.nonzero(is_peak & (scores >= least_score))
        corners = np.column_stack([columns, rows]) * STRIDE + start
        own = ((corners >= tile[:2]) & (corners < tile[2:])).all(axis=1)
        centres, rows, columns = corners[own] + STRIDE / 2, rows[own], columns[own]
        reach = reaches[:, rows, columns].T
        edges = np.hstack([centres - reach[:, :2], centres + reach[:, 2:]])
        return Found(edges, scores[rows, columns])


def _spans(side: int) -> Iterator[tuple[int, int]]:
    """Equal ones, each starting on the network's grid."""
    step = math.ceil(side / math.ceil(side / _TILE) / MULTIPLE) * MULTIPLE
    return pairwise([*range(0, side, step), side])
