"""A frame as things on a background, so that each thing can be looked for in another frame."""

from functools import cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

import cv2
import numpy as np

from pipeline.dedupe.comparison import SWAY
from pipeline.dedupe.levels import brightest, middle_ninth

_BACKGROUND_SIDE, _BACKGROUND_BLUR = 96, 25  # Anything up to a sixth of the frame stands out.
_LEAST_CONTRAST = 0.14  # As a share of the background's level.
_PLAIN_CONTRAST, _PLAIN_SHARE = 0.05, 0.6
_SAME_LIGHT = 0.08  # How much the fall of light on a sheet may differ, as a share of its level.
_SAME_DETAIL = 0.5  # A correlation.
_OTHER_LEVELS, _SUBJECT_SHARE = 30, 0.3
_LEAST_AREA = 12  # Pixels.
_MOST_THINGS = 200
_LONGEST_THING = 0.5  # As a share of the frame. Longer ones are its edges, bars and shadows.
_SLACK = 3  # Pixels by which a thing may lie off, once the frames are aligned.
# How much of a thing's weight may differ where it is, and remain where it is gone.
_MOST_UNEXPLAINED, _MOST_LEFT = 0.1, 0.15


class Thing(NamedTuple):
    """An insect, a speck of dirt or a bit of print."""

    box: tuple[slice, slice]
    mask: np.ndarray  # Within the box, with a rim.
    weight: float  # Its squared contrast, summed: a large but faint stain has little.


class Scene:
    def __init__(self, pixels: np.ndarray, behind: np.ndarray | None = None) -> None:
        """`behind` is the frame without its things. By default, it is the frame blurred."""
        self.pixels, size = pixels, pixels.shape[1::-1]
        shrinking = max(1, max(size) / _BACKGROUND_SIDE)
        small_size = [max(1, round(side / shrinking)) for side in size]
        small = cv2.resize(pixels, small_size, interpolation=cv2.INTER_AREA)
        # A median repeats the frame's edge, so a line that lies on the edge must go first.
        small = cv2.medianBlur(cv2.copyMakeBorder(small, 2, 2, 2, 2, cv2.BORDER_REFLECT_101), 5)
        self._light = cv2.medianBlur(small[2:-2, 2:-2], _BACKGROUND_BLUR)
        self._shifts: WeakKeyDictionary[Scene, tuple[int, int]] = WeakKeyDictionary()
        soft = cv2.GaussianBlur(pixels, (3, 3), 0)
        if behind is None:
            behind = cv2.resize(self._light, size)
        else:  # A level counts as the background's if that has it within a pixel.
            near = np.ones((3, 3), np.uint8)
            behind = soft.clip(cv2.erode(behind, near), cv2.dilate(behind, near))
        level = cv2.resize(self._light.max(axis=2).astype(np.float32) + 20, size)
        difference = cv2.subtract(soft, behind, dtype=cv2.CV_32F)
        # For each colour, relative to the background, so that the light may change.
        self.contrast = cv2.divide(difference, cv2.merge([level] * 3))
        self.strength = brightest(np.abs(self.contrast))

    @cached_property
    def is_plain(self) -> bool:
        """A sheet or a card, on which all that stands out has been put there."""
        return bool((self.strength[::2, ::2] < _PLAIN_CONTRAST).mean() > _PLAIN_SHARE)

    @cached_property
    def things(self) -> list[Thing]:
        """The largest first."""
        least = max(_LEAST_CONTRAST, 3 * float(np.median(self.strength[::4, ::4])))
        mask = _opened(_without_lines((self.strength > least).view(np.uint8)), 3, 3)
        _, labels, stats, _ = cv2.connectedComponentsWithStats(mask)
        things = []
        for label in 1 + np.argsort(-stats[1:, 4], kind="stable")[:_MOST_THINGS]:
            x, y, width, height, area = stats[label].tolist()
            if area >= _LEAST_AREA and max(width, height) < _LONGEST_THING * max(mask.shape):
                box = np.s_[max(0, y - 2) : y + height + 2, max(0, x - 2) : x + width + 2]
                rimmed = cv2.dilate((labels[box] == label).view(np.uint8), np.ones((5, 5)))
                weight = cv2.norm(self.contrast[box], cv2.NORM_L2SQR, rimmed)
                things.append(Thing(box, rimmed, weight))
        return things

    def has_in_its_rim(self, thing: Thing) -> bool:
        sides = zip(thing.box, self.strength.shape, strict=True)
        return any(min(own.stop, side - own.start) < SWAY * side for own, side in sides)

    def has_view_of(self, other: Scene) -> bool:
        """Both are sheets on which the light falls alike, or they have much the same detail."""
        if self.is_plain and other.is_plain:
            a, b = (
                scene._light.mean(axis=2) / (scene._light.mean() + 1) for scene in (self, other)
            )
            if np.abs(a - b).mean() < _SAME_LIGHT:
                return True
        own, its = self.contrast.ravel(), Scene(other.pixels_on(self)).contrast.ravel()
        return bool(own @ its > _SAME_DETAIL * np.linalg.norm(own) * np.linalg.norm(its))

    def has_another_subject_than(self, other: Scene) -> bool:
        """Much of the middle differs, as between two specimens above one caption."""
        own, its = middle_ninth(self.pixels), middle_ninth(other.pixels_on(self))
        differences = brightest(cv2.absdiff(own, its))
        return bool((differences > _OTHER_LEVELS).mean() > _SUBJECT_SHARE)

    def pixels_on(self, other: Scene) -> np.ndarray:
        """With the sway and the light that `other` has."""
        x, y = other.shift_of(self)
        gains = np.divide(cv2.mean(other._light), np.add(cv2.mean(self._light), 1e-3))[:3]
        shift = np.array([[1, 0, -x], [0, 1, -y]], float)
        moved = cv2.warpAffine(
            self.pixels, shift, self.pixels.shape[1::-1], borderMode=cv2.BORDER_REPLICATE
        )
        return cv2.transform(moved, np.diag(gains))

    def shift_of(self, other: Scene) -> tuple[int, int]:
        """How far right and down the camera's sway has moved things in `other`."""
        if other not in self._shifts:
            a, b = (cv2.pyrDown(scene.strength.clip(max=0.3)) for scene in (self, other))
            (x, y), _ = cv2.phaseCorrelate(a, b)
            is_sway = max(abs(x), abs(y)) < SWAY * max(a.shape)
            x, y = (round(2 * x), round(2 * y)) if is_sway else (0, 0)
            self._shifts[other], other._shifts[self] = (x, y), (-x, -y)
        return self._shifts[other]

    def in_place(self, other: Scene, things: list[Thing] | None = None) -> list[Thing]:
        """Those of this scene's things that `other`, of the same size, shows in the same place."""
        shifts = {self.shift_of(other), (0, 0)}
        return [
            thing
            for thing in (self.things if things is None else things)
            if any(self._is_in_place(thing, other, shift) for shift in shifts)
        ]

    def gone(self, other: Scene, things: list[Thing] | None = None) -> list[Thing]:
        """Those in whose place `other` shows only the background. One that is covered is not."""
        shift = self.shift_of(other)
        gone = [
            thing
            for thing in (self.things if things is None else things)
            if (there := other._around(thing, shift, 0)) is not None
            and cv2.norm(there, cv2.NORM_L2SQR, thing.mask) < _MOST_LEFT * thing.weight
        ]
        return [thing for thing in gone if not self._is_in_place(thing, other, (0, 0))]

    def _is_in_place(self, thing: Thing, other: Scene, shift: tuple[int, int]) -> bool:
        if (around := other._around(thing, shift, _SLACK)) is None:
            return False
        own = self.contrast[thing.box]
        unexplained = cv2.matchTemplate(around, own, cv2.TM_SQDIFF, mask=thing.mask).min()
        return bool(unexplained < _MOST_UNEXPLAINED * thing.weight)

    def _around(self, thing: Thing, shift: tuple[int, int], slack: int) -> np.ndarray | None:
        """The contrast in the place of another scene's thing. None if that is out of view."""
        top, left = thing.box[0].start + shift[1], thing.box[1].start + shift[0]
        bottom, right = top + thing.mask.shape[0], left + thing.mask.shape[1]
        if min(top, left) < 0 or bottom > self.contrast.shape[0] or right > self.contrast.shape[1]:
            return None
        return self.contrast[
            max(0, top - slack) : bottom + slack, max(0, left - slack) : right + slack
        ]


def _without_lines(mask: np.ndarray) -> np.ndarray:
    """A card's printed grid would join all that lies on it into one thing."""
    length = max(mask.shape) // 8
    lines = _opened(mask, 1, length) | _opened(mask, length, 1)
    return mask & ~(lines & ~_opened(mask, 9, 9))


def _opened(mask: np.ndarray, height: int, width: int) -> np.ndarray:
    """The parts of `mask` in which such a box fits."""
    return cv2.morphologyEx(mask, cv2.MORPH_OPEN, np.ones((height | 1, width | 1), np.uint8))
