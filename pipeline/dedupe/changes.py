"""What differs between two overlaid photos, once recolouring and resampling are allowed for."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import cv2
import numpy as np

from pipeline.dedupe.levels import brightest
from pipeline.dedupe.overlay import Overlay

# A pixel has changed when it differs by more than the sum of these.
_LEAST_LEVELS = 14
_TIMES_THE_NOISE = 4
_SHARE_OF_CONTRAST = 0.25  # Nearby, in both photos: sharpening and ringing grow with it.
_SHARE_OF_RECOLOURING = 0.35  # The more a colour was moved, the less exactly it is known.

_SAME_COLOUR = 3  # Levels, of all three channels together.
_FAINT = 0.5  # A patch of change extends to pixels at this share of the limit.
_LEAST_PIXELS = 3
_MARGIN = 0.2
_INKED = 0.25  # As a share of the greatest difference in a patch.
_EXACT = 0.6  # What is left of the allowances for levels and contrast where nothing was resampled.


@dataclass(frozen=True)
class Change:
    """A patch in which the photos differ."""

    body: float  # Its area without thin strokes, as a share of what the photos share.
    is_marginal: bool  # Near an edge, where logos go.
    length: float  # As a multiple of its width.
    strokes: float  # How many a line along it crosses: one or two for a body.
    solid: float  # Its greatest thickness, as a share of its width. Letters have little.
    banded: float  # How far it is the same across its whole width, from 0 to 1. Letters are not.
    filled: float  # The difference in its faint parts over that in its strong. Letters have gaps.
    find_leaning: Callable[[], float]

    @cached_property
    def leaning(self) -> float:
        """How much more the later photo stands out there than the earlier, from -1 to 1.

        What makes the change is in the one that does. Few verdicts ask, and it takes long.
        """
        return self.find_leaning()


class Difference:
    """`exact` allows for no resampling."""

    def __init__(self, pair: Overlay, colour_blur: float, exact: bool) -> None:
        self._pair, self._excess = pair, _excess(pair, colour_blur, exact)
        self._strong = (self._excess > 1).view(np.uint8)
        self._has_any = cv2.countNonZero(self._strong) >= _LEAST_PIXELS

    def strokes(self) -> np.ndarray:
        """A mask of the thin parts of what has changed."""
        if not self._has_any:
            return self._strong
        return cv2.dilate(self._strong - self._thick, np.ones((3, 3), np.uint8))

    def changes(self, later_is_above: bool) -> list[Change]:
        if not self._has_any:
            return []
        pair, strong, shape = self._pair, self._strong, self._strong.shape
        faint = (self._excess > _FAINT).view(np.uint8)
        gap = max(shape) // 50 * 2 + 1  # Joins letters into words, and words into lines.
        joined = cv2.dilate(faint, np.ones((gap // 4 * 2 + 1, gap), np.uint8))
        count, patches, boxes, centres = cv2.connectedComponentsWithStats(joined)
        sizes = np.bincount(patches[strong > 0].astype(int), minlength=count)
        area = cv2.countNonZero(pair.shared)
        photos = (pair.below, pair.above) if later_is_above else (pair.above, pair.below)
        found = []
        for patch in np.flatnonzero(sizes >= _LEAST_PIXELS):
            x, y, width, height = boxes[patch, :4]
            box = np.s_[y : y + height, x : x + width]
            rim = np.s_[max(0, y - 3) : y + height + 3, max(0, x - 3) : x + width + 3]
            within = patches[box] == patch
            difference = brightest(cv2.absdiff(pair.below[box], pair.above[box]))
            from_centre = np.abs(centres[patch] / shape[::-1] - 0.5).max()
            body = cv2.countNonZero(self._thick[box] & within) / area
            own = strong[rim] & (patches[rim] == patch)
            leaning = partial(_leaning, photos[0][rim], photos[1][rim], own, faint[rim])
            measures = _shape(faint[box] & within, difference * within)
            found.append(Change(body, from_centre > 0.5 - _MARGIN, *measures, leaning))
        return found

    @cached_property
    def _thick(self) -> np.ndarray:
        thickness = max(self._strong.shape) // 60 * 2 + 1
        return cv2.morphologyEx(self._strong, cv2.MORPH_OPEN, np.ones((thickness,) * 2, np.uint8))


def _shape(mask: np.ndarray, difference: np.ndarray) -> tuple[float, float, float, float, float]:
    """A patch's measures from `length` to `filled`, at whatever slant it lies."""
    centre, sides, angle = cv2.minAreaRect(cv2.findNonZero(mask))
    if sides[0] < sides[1]:
        sides, angle = (sides[1], sides[0]), angle + 90
    length, width = (round(side) + 1 for side in sides)
    level: np.ndarray = cv2.getRotationMatrix2D(centre, angle, 1)
    level[:, 2] += np.array([length - 1, width - 1]) / 2 - centre
    line = cv2.warpAffine(difference, level, (length, width)).astype(np.float32)
    middle = line[width // 4 : width - width // 4]
    rise_and_fall = np.abs(np.diff(middle, axis=1)).sum(axis=1).mean()
    strokes = float(rise_and_fall / (2 * np.percentile(middle, 95) + 1))
    inked = (mask > 0) & (difference > np.percentile(difference[mask > 0], 90) * _INKED)
    depth = cv2.distanceTransform(np.pad(inked.view(np.uint8), 1), cv2.DIST_L2, 3)
    solid = float(2 * depth.max() - 1) / width
    banded = float(middle.mean(axis=0).var() / (middle.var() + 1))
    faint, strong = np.percentile(middle, [15, 90]).tolist()
    return length / width, strokes, solid, banded, faint / (strong + 1)


def _leaning(earlier: np.ndarray, later: np.ndarray, own: np.ndarray, changed: np.ndarray) -> float:
    before, after = (_standing_out(pixels, own, changed) for pixels in (earlier, later))
    return (after - before) / max(1, after + before)


def _standing_out(pixels: np.ndarray, own: np.ndarray, changed: np.ndarray) -> float:
    """How far the levels of a patch are from those that its surroundings would fill it with."""
    filled = cv2.inpaint(
        pixels, cv2.dilate(changed, np.ones((3, 3), np.uint8)), 2, cv2.INPAINT_TELEA
    )
    return cv2.mean(brightest(cv2.absdiff(pixels, filled)), own)[0]


def _excess(pair: Overlay, colour_blur: float, exact: bool) -> np.ndarray:
    """For each pixel, how far the photos differ, as a multiple of what an edit could explain."""
    first, second = (_softened(pixels, colour_blur) for pixels in (pair.below, pair.above))
    sampled = np.zeros(pair.shared.shape, bool)
    step = max(2, max(sampled.shape) // 60)
    sampled[::step, ::step] = pair.shared[::step, ::step]
    sample = np.flatnonzero(sampled)
    # Colour can be taken away, but not guessed.
    both = [(pixels, _at(pixels, sample)) for pixels in (first, second)]
    (original, source), (b, target) = sorted(both, key=lambda one: -_colourfulness(one[1]))
    a = cv2.transform(original, _recolouring(source, target))
    moved = brightest(cv2.absdiff(a, original))
    # Light may fall differently, and a tone curve is no straight line.
    slow = cv2.blur(cv2.subtract(b, a, dtype=cv2.CV_16S).clip(-20, 20), (41, 41))
    a = cv2.add(a, slow, dtype=cv2.CV_8U)

    # A level counts as explained if the other photo has it within a pixel.
    near = np.ones((3, 3), np.uint8)
    (a_low, a_high), (b_low, b_high) = ((cv2.erode(p, near), cv2.dilate(p, near)) for p in (a, b))
    beyond = (
        cv2.absdiff(a, b)
        if exact
        else cv2.max(
            cv2.max(cv2.subtract(a, b_high), cv2.subtract(b_low, a)),
            cv2.max(cv2.subtract(b, a_high), cv2.subtract(a_low, b)),
        )
    )
    contrast = cv2.min(
        *(cv2.dilate(brightest(c), near, iterations=2) for c in (a_high - a_low, b_high - b_low))
    )
    usual = np.abs(_at(a, sample) - target)
    least = _EXACT if exact else 1
    floor = least * _LEAST_LEVELS + _TIMES_THE_NOISE * float(np.median(usual))
    # Where edges agree all over the photo, they are held to that standard.
    ringing = min(
        least * _SHARE_OF_CONTRAST,
        _TIMES_THE_NOISE * usual.mean() / (1 + contrast.take(sample).mean()),
    )
    limit = cv2.addWeighted(
        contrast, ringing, moved, _SHARE_OF_RECOLOURING, floor, dtype=cv2.CV_32F
    )
    return brightest(beyond) * pair.shared / limit


def _softened(pixels: np.ndarray, colour_blur: float) -> np.ndarray:
    soft = cv2.GaussianBlur(pixels, (3, 3), 0)
    if colour_blur < 1:
        return soft
    colours = cv2.cvtColor(cv2.GaussianBlur(pixels, (7, 7), colour_blur), cv2.COLOR_RGB2YCrCb)
    colours[..., 0] = cv2.cvtColor(soft, cv2.COLOR_RGB2GRAY)
    return cv2.cvtColor(colours, cv2.COLOR_YCrCb2RGB)


def _at(pixels: np.ndarray, sample: np.ndarray) -> np.ndarray:
    return pixels.reshape(-1, 3).take(sample, axis=0).astype(np.float64)


def _colourfulness(colours: np.ndarray) -> float:
    red, green, blue = colours.T
    return float((red - green).std() + (green - blue).std())


def _recolouring(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The 3×4 map of colours. It is held back from changes that only a few pixels ask for."""
    terms, wanted = np.column_stack([source, np.ones(len(source))]), target - source
    restraint = np.diag([4, 4, 4, 1e-6]) * (len(source) + 1)

    change = np.zeros((4, 3))
    error = np.abs(wanted) @ np.ones(3)
    # If the background has kept its colour, a red insect is not a brown one recoloured.
    rounds = 0 if np.median(error) <= _SAME_COLOUR else 2
    for _ in range(rounds):  # Each fit leaves out what the last could not explain.
        usual = error <= 4 * np.median(error) + 20
        known = terms[usual]
        change = np.linalg.solve(known.T @ known + restraint, known.T @ wanted[usual])
        error = np.abs(terms @ change - wanted) @ np.ones(3)
    return change.T + np.eye(3, 4)
