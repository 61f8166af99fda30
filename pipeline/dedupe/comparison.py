"""Measures how two photos compare. `pipeline.dedupe.verdict` says what the measures mean."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from pipeline.dedupe.align import align
from pipeline.dedupe.changes import Change, Difference
from pipeline.dedupe.levels import middle_ninth
from pipeline.dedupe.overlay import Overlay, overlay, shrink
from pipeline.dedupe.plain import plain_overlay
from pipeline.photos.decode import at_most
from pipeline.photos.stored import StoredPhoto

_LEAST_SIDE = 250
_JPEG_COLOUR_BLUR = 2.5  # Pixels of the original: JPEG keeps colour far less sharp than light.
SWAY = 0.05  # How far a fixed camera may move, as a share of its frame.
_SAME_SCALE = 0.02
_CAMERA_SIDE = 1500
_ALL = 0.98
_CLEAR_DETAIL = 4  # Levels.
_SUBJECT_DETAIL = 0.2  # The share of the middle ninth that must have it.


@dataclass(frozen=True)
class Outline:
    """What is known of a photo without decoding it."""

    fingerprint: np.void
    size: tuple[int, int]  # Of the original.
    moments: frozenset[tuple[str, str]]  # When it was taken, by each clock that says so.


@dataclass(frozen=True)
class Matchable:
    """A stored photo, decoded only at the sizes that a comparison asks for."""

    outline: Outline
    stored: StoredPhoto
    _decoded: dict[int, np.ndarray] = field(default_factory=dict)

    def pixels(self, side: int) -> np.ndarray:
        """With this long side, but never enlarged."""
        left, top, right, bottom = self.stored.box
        side = min(side, max(self.outline.size), max(right - left, bottom - top))
        if side not in self._decoded:
            image = at_most(self.stored.content(at_least=side), side)
            self._decoded[side] = shrink(np.array(image), np.array(image.size))  # Never a sliver.
        return self._decoded[side]


@dataclass(frozen=True)
class Framing:
    """How two photos lie on each other."""

    same_view: bool  # Corner on corner.
    same_size: bool
    same_scale: bool  # A thing has as many pixels in one as in the other.
    scale: float  # How many times as long a thing is in the later, in pixels.
    large: int  # How many of the two have the size of a camera's frame, not of a web picture.
    taken_apart: bool  # One clock timed both, and no clock gives both the same time.


class Allowance(NamedTuple):
    """See `Difference`."""

    colour_blur: float
    exact: bool


class Comparison:
    """Each measure is taken when a verdict first asks for it, since most need only some."""

    def __init__(
        self,
        framing: Framing,
        pair: Overlay,
        later_is_above: bool,
        allowance: Allowance | None,
        is_close: bool,
    ) -> None:
        """There is no `allowance` for a pair that is known not to differ."""
        self.framing = framing
        self.is_close = is_close  # They are compared at nearly their own size.
        order = 1 if later_is_above else -1
        shares = pair.share_of_below, pair.share_of_above
        self.share_of_earlier, self.share_of_later = shares[::order]
        self.borders = pair.borders[::order]  # The share of the earlier, and of the later, in one.
        self._pair, self._later_is_above, self._allowance = pair, later_is_above, allowance

    @cached_property
    def likeness(self) -> float:
        """The correlation of their detail."""
        return _likeness(*self._details)

    @cached_property
    def has_subject(self) -> bool:
        """They have something in common in the middle, not just a plain sheet."""
        return _has_subject(*self._details)

    @cached_property
    def changes(self) -> list[Change]:
        return self._difference.changes(self._later_is_above) if self._difference else []

    @property
    def is_contained(self) -> bool:
        """The later photo lies wholly within the earlier."""
        return self.share_of_later >= _ALL

    @cached_property
    def _difference(self) -> Difference | None:
        return self._allowance and Difference(self._pair, *self._allowance)

    @cached_property
    def _details(self) -> list[np.ndarray]:
        """Writing all over a photo should not hide how alike the rest is."""
        clear = self._pair.shared
        if self._difference:
            clear = clear & 1 - self._difference.strokes()
        return _details([self._pair.below, self._pair.above], clear)


def frame(earlier: Outline, later: Outline) -> tuple[np.ndarray, Framing] | None:
    """The map from places in `earlier` to places in `later`, if there is one, and what it tells."""
    transform = align(earlier.fingerprint, later.fingerprint)
    if transform is None:
        return None
    corners = np.array([[0, 1, 0, 1], [0, 0, 1, 1], [1, 1, 1, 1]])
    area = np.linalg.det(transform) * np.prod(later.size) / np.prod(earlier.size)
    clocks = {clock for clock, _ in earlier.moments} & {clock for clock, _ in later.moments}
    return transform, Framing(
        same_view=bool(np.abs(transform @ corners - corners).max() < SWAY),
        same_size=earlier.size == later.size,
        same_scale=bool(abs(area - 1) < 2 * _SAME_SCALE),
        scale=float(np.sqrt(abs(area))),
        large=sum(max(size) >= _CAMERA_SIDE for size in (earlier.size, later.size)),
        taken_apart=bool(clocks) and earlier.moments.isdisjoint(later.moments),
    )


def compare(
    earlier: Matchable,
    later: Matchable,
    transform: np.ndarray,
    framing: Framing,
    shrinking: float,
    is_close: bool,
) -> Comparison | None:
    """With the larger original shrunk so many times. None if they barely overlap."""
    side = max(_LEAST_SIDE, round(max(*earlier.outline.size, *later.outline.size) / shrinking))
    first, second = earlier.pixels(side), later.pixels(side)
    if plain := plain_overlay(second, first, transform):
        return Comparison(framing, plain, False, None, is_close)
    # In the frame of the coarser photo, since only the finer can be made to look like the other.
    swap = bool(abs(np.linalg.det(transform)) * second.size > first.size)
    pair = (
        overlay(first, second, np.linalg.inv(transform))
        if swap
        else overlay(second, first, transform)
    )
    smaller = min(max(earlier.outline.size), max(later.outline.size))
    allowance = Allowance(
        _JPEG_COLOUR_BLUR * min(1, side / smaller), is_close and framing.large > 0
    )
    return Comparison(framing, pair, swap, allowance, is_close) if pair else None


def _details(photos: list[np.ndarray], mask: np.ndarray) -> list[np.ndarray]:
    """Grey levels without their slow changes, at half size. Nothing outside the mask counts."""

    def halved(levels: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(cv2.boxFilter(levels, cv2.CV_32F, (3, 3))[::2, ::2])

    weight = halved(mask)
    share = weight / cv2.blur(weight, (11, 11)).clip(1e-3)
    totals = (halved(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) * mask) for pixels in photos)
    return [total - cv2.blur(total, (11, 11)) * share for total in totals]


def _likeness(a: np.ndarray, b: np.ndarray) -> float:
    a, b = _evenly_weighted(a.ravel()), _evenly_weighted(b.ravel())
    return float(a @ b / max(1e-6, np.sqrt((a @ a) * (b @ b))))


def _has_subject(a: np.ndarray, b: np.ndarray) -> bool:
    return bool((middle_ninth(a) * middle_ninth(b) > _CLEAR_DETAIL**2).mean() > _SUBJECT_DETAIL)


def _evenly_weighted(levels: np.ndarray) -> np.ndarray:
    """Without a plain sheet's noise, and clipped so that no frame or watermark decides alone."""
    levels = levels - levels.clip(-1, 1)
    limit = 4 + 1.5 * np.abs(levels).mean()
    return levels.clip(-limit, limit)
