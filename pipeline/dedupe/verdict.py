"""Judges one pair of photos on their pixels."""

from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

import numpy as np

from pipeline.dedupe.align import align
from pipeline.dedupe.changes import Change, changes, likeness
from pipeline.dedupe.overlay import overlay, shrink
from pipeline.stored import StoredPhoto

# Photos are compared at this long side, or larger where it would blur an insect of 30 pixels away.
_SIDE = 250
_MOST_SHRINKING = 3.2

_SAME_VIEW = 0.05  # How far a fixed camera may sway, as a share of its frame.
_COPY_LIKENESS, _RELATIVE_LIKENESS = 0.8, 0.7
_COPY_SHARE_OF_DROPPED, _COPY_SHARE_OF_KEPT, _RELATIVE_SHARE = 0.7, 0.45, 0.3
_SUBJECT_AREA = 0.015


class Verdict(Enum):
    COPY = auto()
    MARKED_COPY = auto()  # But for writing or a logo.
    RELATIVE = auto()
    DOUBT = auto()  # Alike but for something small: a logo, or an insect before a fixed camera.
    BACKGROUND = auto()  # Different insects in the same view.
    UNRELATED = auto()


@dataclass(frozen=True)
class Facts:
    """What is known of a photo without decoding it."""

    fingerprint: np.void
    size: tuple[int, int]  # Of the original.
    moments: frozenset[tuple[str, str]]  # When it was taken, by each clock that says so.


@dataclass(frozen=True)
class Photo:
    facts: Facts
    stored: StoredPhoto

    @cached_property
    def pixels(self) -> np.ndarray:
        original = max(self.facts.size)
        side = min(original, max(_SIDE, round(original / _MOST_SHRINKING)))
        image = self.stored.content(at_least=side)
        return shrink(np.asarray(image), np.array(image.size) * min(1, side / max(image.size)))


def may_be_linked(earlier: Facts, later: Facts) -> bool:
    """Rules most candidates out from their facts alone, which is far cheaper than `judge`."""
    return _placed(earlier, later) is not None


def judge(earlier: Photo, later: Photo) -> Verdict:
    """A copy is `later`, which would be dropped for `earlier`."""
    transform = _placed(earlier.facts, later.facts)
    if transform is None:
        return Verdict.UNRELATED
    # In the frame of the coarser photo, since only the finer one can be made to look like it.
    later_is_coarser = abs(np.linalg.det(transform)) * later.pixels.size <= earlier.pixels.size
    if later_is_coarser:
        pair = overlay(later.pixels, earlier.pixels, transform)
    else:
        pair = overlay(earlier.pixels, later.pixels, np.linalg.inv(transform))
    if pair is None:
        return Verdict.UNRELATED
    shares = pair.share_of_above, pair.share_of_below
    of_earlier, of_later = shares if later_is_coarser else shares[::-1]
    alike, same_view = likeness(pair), _is_same_view(transform)
    if min(shares) < _RELATIVE_SHARE or alike < 0.4:
        return Verdict.UNRELATED
    return _decide(
        changes(pair),
        alike,
        of_earlier,
        of_later,
        same_view,
        earlier.facts.size == later.facts.size,
        _taken_apart(earlier.facts, later.facts),
    )


def _decide(
    found: list[Change], alike, of_earlier, of_later, same_view, same_size, apart
) -> Verdict:
    objects = [change for change in found if not change.is_writing]
    central = sum(change.area for change in objects if not change.is_marginal)
    if alike < _RELATIVE_LIKENESS:
        return Verdict.BACKGROUND if same_view else Verdict.UNRELATED
    if central > _SUBJECT_AREA or (apart and objects):
        return Verdict.BACKGROUND
    if central or (objects and (same_view or same_size)):
        return Verdict.DOUBT
    covered = of_later >= _COPY_SHARE_OF_DROPPED and of_earlier >= _COPY_SHARE_OF_KEPT
    if apart or alike < _COPY_LIKENESS or not covered:
        return Verdict.RELATIVE
    return Verdict.MARKED_COPY if objects else Verdict.COPY


def _placed(earlier: Facts, later: Facts) -> np.ndarray | None:
    transform = align(earlier.fingerprint, later.fingerprint)
    if transform is None:
        return None
    # Two frames of a fixed camera. If they show the same insect, they are in one visit.
    two_frames = earlier.size == later.size and _taken_apart(earlier, later)
    return None if two_frames and _is_same_view(transform) else transform


def _taken_apart(a: Facts, b: Facts) -> bool:
    """Whether one clock timed both, and no clock gives both the same time."""
    clocks = {clock for clock, _ in a.moments} & {clock for clock, _ in b.moments}
    return bool(clocks) and a.moments.isdisjoint(b.moments)


def _is_same_view(transform: np.ndarray) -> bool:
    corners = np.array([[0, 1, 0, 1], [0, 0, 1, 1], [1, 1, 1, 1]])
    return bool(np.abs(transform @ corners - corners).max() < _SAME_VIEW)
