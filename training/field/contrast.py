"""The finder that needs no training: on a plain sheet or card, an insect is what stands out."""

from collections.abc import Iterator

import cv2
import numpy as np
from PIL import Image

from pipeline.photos.decode import at_most
from training.field.found import Found

_SIDE = 2048  # All lengths are in the pixels of a frame of at most this size.
_SHEET_SIDE, _SHEET_WINDOW = 160, 41  # The sheet is the median of a quarter of the frame's length.
_FAINT, _CLEAR = 9.0, 30.0  # Differences in CIELAB: of an insect's edge, and of its strongest part.
_GRAIN = 3.5  # A sheet's weave must be exceeded by this many times its median.
_THINNEST = 5  # Legs, cracks and printed lines are thinner.
_SMALLEST, _SURE_SIZE = 7, 12
_LARGEST = 0.4  # Of the frame's length.
_WAIST = 0.4  # Two insects that touch meet at less than this share of their width.


class ContrastFinder:
    id = "contrast"
    threshold = 0.5

    def find(self, frame: Image.Image, least_score: float) -> Found:
        image = at_most(frame, _SIDE)
        difference = _difference(np.asarray(image))
        least = max(_FAINT, _GRAIN * float(np.median(difference[::4, ::4])))
        spots = [
            (edges, score)
            for edges, score in _spots(difference, least)
            if max(edges[2] - edges[0], edges[3] - edges[1]) < _LARGEST * max(image.size)
        ]
        edges = np.array([edges for edges, _ in spots], float).reshape(-1, 4)
        edges *= np.tile(np.divide(frame.size, image.size), 2)
        return Found.distinct(edges, np.array([score for _, score in spots])).above(least_score)


def _difference(pixels: np.ndarray) -> np.ndarray:
    """From the sheet around each pixel. Glare is lighter and has no colour, so it counts less."""
    height, width = pixels.shape[:2]
    share = min(1, _SHEET_SIDE / max(width, height))
    size = max(1, round(width * share)), max(1, round(height * share))
    small = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
    margin = _SHEET_WINDOW // 2  # Mirrored, or an insect at the edge would pass for the sheet.
    sheet = cv2.medianBlur(np.pad(small, [(margin,), (margin,), (0,)], "symmetric"), _SHEET_WINDOW)
    sheet = cv2.resize(sheet[margin:-margin, margin:-margin], (width, height))
    own, around = (cv2.cvtColor(one, cv2.COLOR_RGB2LAB) for one in (pixels, sheet))
    light, red, yellow = cv2.split(cv2.subtract(own, around, dtype=cv2.CV_32F))
    light *= np.where(light > 0, np.float32(50 / 255), np.float32(100 / 255))
    return cv2.GaussianBlur(cv2.magnitude(light, cv2.magnitude(red, yellow)), (0, 0), 1.2)


def _spots(difference: np.ndarray, least: float) -> Iterator[tuple[list[int], float]]:
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (_THINNEST, _THINNEST))
    mask = cv2.morphologyEx((difference > least).astype(np.uint8), cv2.MORPH_CLOSE, disc)
    outlines, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    for outline in outlines:
        left, top, width, height = cv2.boundingRect(outline)
        if min(width, height) < _THINNEST or max(width, height) < _SMALLEST:
            continue
        window = slice(top, top + height), slice(left, left + width)
        for body in _bodies(difference[window], outline - (left, top), least):
            x, y, columns, rows = cv2.boundingRect(body.astype(np.uint8))
            strength = np.quantile(difference[window][body], 0.9) / max(_CLEAR, 2 * least)
            evidence = strength * min(np.sqrt(body.sum()) / _SURE_SIZE, 2)
            yield [left + x, top + y, left + x + columns, top + y + rows], evidence / (1 + evidence)


def _bodies(difference: np.ndarray, outline: np.ndarray, least: float) -> Iterator[np.ndarray]:
    """The masks of the insects within one outline, without their legs and blurred edges."""
    inside = cv2.drawContours(np.zeros(difference.shape, np.uint8), [outline], 0, 1, cv2.FILLED)
    depth = cv2.distanceTransform(np.pad(inside, 1), cv2.DIST_L2, 3)[1:-1, 1:-1]
    waist = max(_THINNEST / 2, _WAIST * depth.max())
    count, cores = cv2.connectedComponents((depth > waist).astype(np.uint8))
    if count < 2:
        return
    far, nearest = cv2.distanceTransformWithLabels((cores == 0).astype(np.uint8), cv2.DIST_L2, 3)
    reached = (inside > 0) & (far <= 2.5 * waist)
    for core in np.unique(nearest[reached]):
        yield reached & (nearest == core)
