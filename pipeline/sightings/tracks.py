"""Follows insects through the frames of one device, so that each is counted once."""

from collections.abc import Iterable
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from pipeline.photos.boxes import sizes
from pipeline.photos.looks import SIDE, comparable
from pipeline.sightings import constellations

_MEMORY = 30  # Full frames, for which an insect may be hidden or missed and still be known again.
_FRESH = 3  # Frames. For so long, its place alone speaks for an insect.
_SWAY = 6  # Pixels.
_SAME_PLACE, _WALK, _NEARBY = 0.5, 2, 3  # Between centres, in sizes.
_PART = 0.7  # The same, in the size of the larger box.
_SAME_SIZE, _SMALLEST_PART = 1.4, 3  # Ratios of sizes.
_ALIKE, _SAME_LOOK = 0.88, 0.95  # One in a hundred pairs of different insects is alike.
_MOVING_SECONDS = 120  # After a longer pause, one that has moved cannot be told from a new one.
_STEADY = 0.5  # With so many of its insects in their places, a view has not changed.
_SAME_CARD = 0.4  # The share of a catch that must fall into its old pattern.


class Seen(NamedTuple):
    """The boxes of one frame."""

    edges: np.ndarray
    looks: np.ndarray
    is_faint: np.ndarray
    seconds: np.ndarray | float  # When they were taken. NaN if that is not known.


def follow(frames: Iterable[Seen]) -> list[np.ndarray]:
    """For each frame, the number of each box's track."""
    tracker = _Tracker()
    return [tracker.step(frame) for frame in frames]


_INSECT = np.dtype(
    [
        ("track", int),
        ("centre", float, 2),
        ("size", float),
        ("look", np.float32, SIDE * SIDE),
        ("is_faint", bool),
        ("age", int),  # In frames.
        ("wear", float),  # The same, where a frame counts for the share of insects that it shows.
        ("seconds", float),
    ]
)


class _Pairs(NamedTuple):
    """Of an insect of this frame, and one that is remembered."""

    new: np.ndarray
    old: np.ndarray
    distance: np.ndarray  # Beyond the sway, in their mean size.
    growth: np.ndarray  # The larger size over the smaller.
    likeness: np.ndarray

    def best(self, allowed: np.ndarray, taken: dict[int, int]) -> dict[int, int]:
        """Adds to `taken`, by new insect. Each insect is in one pair at most."""
        cost = self.distance + np.log(self.growth) - self.likeness
        order = np.flatnonzero(allowed)[np.argsort(cost[allowed], kind="stable")]
        taken, used = dict(taken), set(taken.values())
        for new, old in zip(self.new[order].tolist(), self.old[order].tolist(), strict=True):
            if new not in taken and old not in used:
                taken[new] = old
                used.add(old)
        return taken


class _Tracker:
    def __init__(self) -> None:
        self._known = np.zeros(0, _INSECT)
        self._tracks = 0

    def step(self, seen: Seen) -> np.ndarray:
        now = np.zeros(len(seen.edges), _INSECT)
        if not len(now):
            self._known["age"] += _FRESH  # It may be a new card, so from now on looks must tell.
            return now["track"]
        now["centre"], now["size"] = (seen.edges[:, :2] + seen.edges[:, 2:]) / 2, sizes(seen.edges)
        now["size"], now["look"] = now["size"].clip(min=1), comparable(seen.looks)
        now["is_faint"], now["seconds"] = seen.is_faint, seen.seconds

        self._known["age"] += 1
        # So a card's catch is still known in the morning, after hours of dark frames.
        self._known["wear"] += len(now) / max(len(now), len(self._known))
        new, old = _columns(self._match(now) if len(self._known) else {})
        now["track"][new] = self._known["track"][old]
        arrivals = np.setdiff1d(np.arange(len(now)), new[_hold_together(now[new])])
        now["track"][arrivals] = self._tracks + np.arange(len(arrivals))
        self._tracks += len(arrivals)
        unseen = np.delete(self._known, old)
        self._known = np.concatenate([now, unseen[unseen["wear"] < _MEMORY]])
        return now["track"]

    def _match(self, now: np.ndarray) -> dict[int, int]:
        """The remembered insect that each of these is, by the surest evidence first."""
        matches = stayed = self._aligned(now)
        pairs = _pairs(now, self._known, _NEARBY)
        known = self._known[["age", "is_faint", "seconds"]][pairs.old]
        # Other cameras' frames may lie between, if nothing tells the devices apart.
        ages = self._known["age"][list(stayed.values())]
        cameras = 1 + np.bincount(ages - 1, minlength=1).argmax()
        is_fresh = np.isin(known["age"], cameras * np.arange(1, _FRESH + 1))
        same_size = pairs.growth < _SAME_SIZE
        # On another card, an insect in an old one's place is chance.
        on_same_card = is_fresh & self._is_steady(stayed, now)
        matches = pairs.best(on_same_card & (pairs.distance < _SAME_PLACE), matches)
        matches = pairs.best(is_fresh & same_size & (pairs.likeness > _SAME_LOOK), matches)

        is_clear = ~(now["is_faint"][pairs.new] | known["is_faint"])
        just_left = (known["age"] == 1) & (now["seconds"][0] - known["seconds"] < _MOVING_SECONDS)
        matches = pairs.best(is_clear & just_left & same_size & (pairs.distance < _WALK), matches)

        # A finder may box one insect in two parts, or two as one. Neither is an arrival.
        is_within = pairs.distance < 2 * _PART * pairs.growth / (1 + pairs.growth)
        has_changed = ~(known["is_faint"] | np.isin(pairs.old, list(stayed.values())))
        is_part = on_same_card & is_within & has_changed & (pairs.growth < _SMALLEST_PART)
        return dict(np.column_stack([pairs.new, pairs.old])[is_part].tolist()) | matches

    def _aligned(self, now: np.ndarray) -> dict[int, int]:
        """Moves what is remembered as the view has moved. Returns the insects that have stayed."""
        known = self._known
        matches = _staying(now, known)
        if len(matches) >= constellations.FEWEST / 2:
            new, old = _columns(matches)
            known["centre"] += np.median(now["centre"][new] - known["centre"][old], axis=0)
            matches = _staying(now, known)
        if self._is_steady(matches, now):
            return matches
        last = self._last_catch()
        slack = _SAME_PLACE * float(np.median(now["size"]))
        motion = constellations.motion(known["centre"][last], now["centre"], slack)
        if motion is None:
            return matches
        turned = known.copy()
        turned["centre"] = constellations.moved(known["centre"], motion)
        pairs = _pairs(now, turned[last], _SAME_PLACE / 2)
        found = pairs.best(pairs.growth < 2 * _SAME_SIZE, {})
        if len(found) < _SAME_CARD * min(len(now), len(last)) + constellations.FEWEST / 2:
            return matches
        self._known = turned
        return {new: int(last[old]) for new, old in found.items()}

    def _is_steady(self, matches: dict[int, int], now: np.ndarray) -> bool:
        """Places alone tell it too, as a person's boxes have other looks than a finder's."""
        last = self._known[self._last_catch()]
        enough = _STEADY * min(len(now), len(last))
        return len(matches) >= enough or len(set(_pairs(now, last, _SAME_PLACE / 2).new)) >= enough

    def _last_catch(self) -> np.ndarray:
        """The insects of the last frame that had enough for a pattern, or else of the very last."""
        ages = self._known["age"]
        full = np.flatnonzero(np.bincount(ages) >= constellations.FEWEST)
        return np.flatnonzero(ages == (full[0] if len(full) else ages.min()))


def _staying(now: np.ndarray, known: np.ndarray) -> dict[int, int]:
    pairs = _pairs(now, known, _SAME_PLACE)
    return pairs.best((pairs.growth < _SAME_SIZE) & (pairs.likeness > _ALIKE), {})


def _hold_together(parts: np.ndarray) -> np.ndarray:
    """Whether each is still beside the largest box of its track. If not, it was never a part."""
    by_size = np.argsort(-parts["size"], kind="stable")
    tracks, firsts = np.unique(parts["track"][by_size], return_index=True)
    largest = by_size[firsts][tracks.searchsorted(parts["track"])]
    apart = np.linalg.norm(parts["centre"] - parts["centre"][largest], axis=1)
    return apart <= parts["size"] + parts["size"][largest]


def _pairs(now: np.ndarray, known: np.ndarray, reach: float) -> _Pairs:
    """Those that are no more than `reach` of the new one's sizes apart."""
    near = KDTree(known["centre"]).query_ball_point(now["centre"], reach * now["size"] + _SWAY)
    new = np.repeat(np.arange(len(now)), [len(own) for own in near])
    old = np.fromiter(chain.from_iterable(near), int)
    a, b = now["size"][new], known["size"][old]
    apart = np.linalg.norm(now["centre"][new] - known["centre"][old], axis=1)
    likeness = np.einsum("ij,ij->i", now["look"][new], known["look"][old])
    distance = 2 * (apart - _SWAY).clip(min=0) / (a + b)
    return _Pairs(new, old, distance, np.maximum(a / b, b / a), likeness)


def _columns(matches: dict[int, int]) -> tuple[np.ndarray, np.ndarray]:
    return np.fromiter(matches, int), np.fromiter(matches.values(), int)
