"""The finder that needs no training: on a plain sheet or card, an insect is what stands out."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from pipeline.photos.decode import at_most
from training.field.found import Found

_SIDE = 2048  # All lengths are in the pixels of a frame of at most this size.
_SHEET_SIDE, _SHEET_WINDOW = 160, 41  # The sheet is the median of a quarter of the frame's length.
_FAINT, _CLEAR = 9.0, 30.0  # Differences in CIELAB: of an insect's edge, and of its strongest part.
_GRAIN = 3.5  # A sheet's weave must be exceeded by this many times its median.
_HALO = 0.25  # Of a spot's strongest difference. What is fainter is blur, shadow or a stain.
_THINNEST = 5  # Legs, cracks and printed lines are thinner.
_SMALLEST, _SURE_SIZE = 7, 14
_MOST_FOR_SIZE = 4  # Times the evidence.
_LARGEST = 0.3  # Of the frame's length.
_LONGEST = 4  # Times its width. Longer spots are lines and edges.
_SOLID = 0.5  # Of its outline, a spot fills at least this. Otherwise it lies around other things.
_WAIST = 0.4  # Two insects that touch meet at less than this share of their width.


class ContrastFinder:
    id = "contrast"
    threshold = 0.5

    def find(self, frame: Image.Image, least_score: float) -> Found:
        image = at_most(frame, _SIDE)
        difference = _difference(np.asarray(image))
        least = max(_FAINT, _GRAIN * float(np.median(difference[::4, ::4])))
        whole = _Spot(0, 0, difference)
        spots = [
            body
            for spot in _spots(whole, least, _LARGEST * max(image.size))
            for body in _bodies(spot)
        ]
        edges = np.array([spot.edges for spot in spots], float).reshape(-1, 4)
        edges *= np.tile(np.divide(frame.size, image.size), 2)
        return Found.distinct(edges, _scores(spots, least)).above(least_score)


class _Spot(NamedTuple):
    left: int
    top: int
    difference: np.ndarray  # Zero where it is not.

    @property
    def edges(self) -> tuple[int, int, int, int]:
        height, width = self.difference.shape
        return self.left, self.top, self.left + width, self.top + height

    @property
    def strength(self) -> float:
        return float(np.quantile(self.difference[self.difference > 0], 0.9))

    def part(self, mask: np.ndarray, x: int = 0, y: int = 0) -> _Spot:
        """Where `mask` is true, whose corner is at `x` and `y`."""
        left, top, width, height = cv2.boundingRect(mask.astype(np.uint8))
        own = mask[top : top + height, left : left + width]
        x, y = x + left, y + top
        return _Spot(
            self.left + x, self.top + y, self.difference[y : y + height, x : x + width] * own
        )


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


def _spots(around: _Spot, least: float, largest: float) -> Iterator[_Spot]:
    """Those above `least`. One that is too large, or has a halo, is searched for stronger ones."""
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (_THINNEST, _THINNEST))
    mask = cv2.morphologyEx((around.difference > least).astype(np.uint8), cv2.MORPH_OPEN, disc)
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask)
    for label, (x, y, width, height, area) in enumerate(stats.tolist()[1:], 1):
        if max(width, height) < _SMALLEST:
            continue
        spot = around.part(labels[y : y + height, x : x + width] == label, x, y)
        if max(width, height) > largest or area < _SOLID * _filled(spot).sum():
            yield from _spots(spot, 1.5 * least, largest)
        elif (halo := _HALO * spot.strength) > 1.2 * least:
            yield from _spots(spot, halo, largest)
        else:
            yield spot


def _filled(spot: _Spot) -> np.ndarray:
    """A wing may have patches of the sheet's own colour."""
    mask = (spot.difference > 0).astype(np.uint8)
    outlines, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return cv2.drawContours(mask, outlines, -1, 1, cv2.FILLED)


def _bodies(spot: _Spot) -> Iterator[_Spot]:
    """The insects in it, without their legs."""
    depth = cv2.distanceTransform(np.pad(_filled(spot), 1), cv2.DIST_L2, 3)[1:-1, 1:-1]
    waist = _WAIST * depth.max()
    far, nearest = cv2.distanceTransformWithLabels(
        (depth <= waist).astype(np.uint8), cv2.DIST_L2, 3
    )
    reached = (spot.difference > 0) & (far <= 2.5 * waist)
    for core in np.unique(nearest[reached]):
        body = spot.part(reached & (nearest == core))
        if max(body.difference.shape) <= _LONGEST * min(body.difference.shape):
            yield body


def _scores(spots: Sequence[_Spot], least: float) -> np.ndarray:
    """A half for a small insect as clear as the frame's clearest. A paler one must be larger."""
    strengths = np.array([spot.strength for spot in spots])
    sizes = np.sqrt([np.count_nonzero(spot.difference) for spot in spots]) / _SURE_SIZE
    clearest = np.quantile(strengths, 0.9) if spots else 0
    clearness = (strengths - least) / (max(_CLEAR, 2 * least, clearest) - least)
    evidence = clearness * sizes.clip(max=_MOST_FOR_SIZE)
    return evidence / (1 + evidence)
