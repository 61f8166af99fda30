"""Measures how two photos compare. `pipeline.dedupe.verdict` says what the measures mean."""

from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from pipeline.dedupe.align import align
from pipeline.dedupe.changes import Change, changes
from pipeline.dedupe.levels import middle_ninth
from pipeline.dedupe.overlay import overlay, shrink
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
        side = min(side, max(self.outline.size))
        if side not in self._decoded:
            image = at_most(self.stored.content(at_least=side), side)
            self._decoded[side] = shrink(np.asarray(image), np.array(image.size))  # Never a sliver.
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


@dataclass(frozen=True)
class Comparison:
    framing: Framing
    share_of_earlier: float
    share_of_later: float
    likeness: float  # The correlation of their detail.
    has_subject: bool  # They have something in common in the middle, not just a plain sheet.
    changes: list[Change]  # Their `leaning` is towards the later photo.
    borders: tuple[float, float]  # The share of the earlier, and of the later, that is a border.
    is_close: bool  # They were compared at nearly their own size.

    @property
    def is_contained(self) -> bool:
        """The later photo lies wholly within the earlier."""
        return self.share_of_later >= _ALL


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
    # In the frame of the coarser photo, since only the finer can be made to look like the other.
    swap = abs(np.linalg.det(transform)) * second.size > first.size
    pair = (
        overlay(first, second, np.linalg.inv(transform))
        if swap
        else overlay(second, first, transform)
    )
    if pair is None:
        return None
    shares, borders = (pair.share_of_above, pair.share_of_below), pair.borders[::-1]
    if swap:
        shares, borders = shares[::-1], borders[::-1]
    smaller = min(max(earlier.outline.size), max(later.outline.size))
    found, strokes = changes(
        pair,
        colour_blur=_JPEG_COLOUR_BLUR * min(1, side / smaller),
        exact=is_close and framing.large > 0,
    )
    # Writing all over a photo should not hide how alike the rest is.
    clear = pair.shared & 1 - strokes
    details = [_detail(pixels, clear) for pixels in (pair.below, pair.above)]
    if not swap:
        found = [replace(change, leaning=-change.leaning) for change in found]
    return Comparison(
        framing, *shares, _likeness(*details), _has_subject(*details), found, borders, is_close
    )


def _detail(pixels: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Grey levels without their slow changes, at half size. Nothing outside the mask counts."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) * mask
    weight, total = (cv2.blur(x.astype(np.float32), (3, 3))[::2, ::2] for x in (mask, grey))
    slow = cv2.blur(total, (11, 11)) / cv2.blur(weight, (11, 11)).clip(1e-3)
    return total - slow * weight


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
