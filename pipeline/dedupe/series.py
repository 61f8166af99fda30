"""Which of a camera's frames to look at for an insect that stayed from one to another."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from pipeline.dataset.key_parts import folders_of
from pipeline.dedupe.jobs import CROWD
from pipeline.dedupe.library import Library
from pipeline.dedupe.staying import Question

_WITNESSES = 6
_PLAIN = 50  # Levels by which the highlights may be above the median.
_NUMBER = re.compile(r"\d+")
_WITNESS_NIGHTS = (-30, -8, -2, -1, 0, 1, 2, 8, 30)  # Counted from that of the earlier frame.


class _Place(NamedTuple):
    order: int
    view: int  # One device's frames of one shape.
    night: int


class Series:
    def __init__(self, frames: pd.DataFrame, library: Library) -> None:
        """`frames` are the `timed_frames` of the library's photos."""
        self._library = library
        photos = library.photos.loc[frames.id].set_axis(frames.index)
        shape = (photos.original_width / photos.original_height).round(2)
        frames = frames.assign(rank=library.photos.index.get_indexer(frames.id), shape=shape)
        view = frames.groupby(["clock", "shape"], sort=False).ngroup()
        # Cameras that nothing tells apart have folders of their own.
        self._frames = frames.assign(view=view, folder=folders_of(frames.key))
        ranks = frames["rank"].tolist()
        self._visits = dict(zip(ranks, frames.visit.tolist(), strict=True))
        self._by_day = set(frames["rank"][frames.by_day].tolist())
        places = zip(range(len(ranks)), view.tolist(), frames.night.tolist(), strict=True)
        self._places = dict(zip(ranks, map(_Place._make, places), strict=True))
        # The frames of each view, by night.
        self._nights: dict[int, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
        for rank, place in self._places.items():
            self._nights[place.view][place.night].append(rank)
        self._untimed = _untimed_series(library.photos.reset_index().drop(index=ranks))
        self._untimed_of = {rank: own for own in self._untimed for rank in own}

    def visits(self, a: int, b: int) -> tuple[int, int]:
        """An untimed photo has one of its own."""
        return self._visits.get(a, -a - 1), self._visits.get(b, -b - 1)

    def in_one_visit(self, a: int, b: int) -> bool:
        return len(set(self.visits(a, b))) == 1

    def gaps(self, first_new: int) -> set[tuple[int, int]]:
        """Pairs of frames on either side of a pause, or of a jump of the clock."""
        frames = self._frames
        pairs = set()
        for strand in (["view"], ["view", "folder"]):
            last = frames.groupby(strand)[["rank", "visit"]].shift()
            is_gap = last.visit.notna() & (last.visit != frames.visit)
            pairs |= set(zip(last["rank"][is_gap].astype(int), frames["rank"][is_gap], strict=True))
        unsure = frames[frames.view.isin(frames.view[frames.wrong_clock])]
        for _, own in unsure.groupby("view"):
            visits = own.groupby("visit")
            pairs |= set(self._most_alike(pd.concat([visits.head(1), visits.tail(1)]), first_new))
        return pairs

    def neighbours(self, first_new: int) -> set[tuple[int, int]]:
        """Pairs of frames without a time that follow each other, and of which one is new."""
        return {pair for own in self._untimed for pair in pairwise(own) if max(pair) >= first_new}

    def question(self, a: int, b: int) -> Question | None:
        """None unless both are of one series."""
        if (own := self._untimed_of.get(a)) and own is self._untimed_of.get(b):
            return Question(a, b, spread_out(own, a, b), ())
        if not (a in self._places and b in self._places):
            return None
        a, b = sorted((a, b), key=self._places.__getitem__)
        first, second = self._places[a], self._places[b]
        if first.view != second.view:
            return None
        if first.night == second.night and self._by_day.isdisjoint((a, b)):
            return Question(a, b, (), (), is_timed=True, in_one_night=True)
        nights = self._nights[first.view]
        numbers = list(nights)
        at = bisect_left(numbers, first.night)
        near = (
            nights[numbers[min(max(at + step, 0), len(numbers) - 1)]] for step in _WITNESS_NIGHTS
        )
        chosen = {nights[numbers[0]][0], *(ranks[(len(ranks) - 1) // 2] for ranks in near)} - {a, b}
        before = sorted(rank for rank in chosen if self._places[rank] < second)
        return Question(a, b, before, sorted(chosen.difference(before)), is_timed=True)

    def _most_alike(self, ends: pd.DataFrame, first_new: int) -> Iterator[tuple[int, int]]:
        """A clock that was reset, or set, puts a night's parts in any order."""
        ranks, visits = ends["rank"].to_numpy(), ends.visit.to_numpy()
        sketches = self._library.fingerprints["sketch"][ranks]
        for end in np.flatnonzero(ranks >= first_new):
            distances = np.linalg.norm(sketches - sketches[end], axis=1)
            distances[visits == visits[end]] = np.inf
            for other in np.argsort(distances)[:2]:
                if np.isfinite(distances[other]):
                    yield int(ranks[end]), int(ranks[other])


def spread_out(frames: Sequence[int], *but: int) -> list[int]:
    """Witnesses for frames without a time."""
    chosen = frames[:: max(1, len(frames) // _WITNESSES)]
    return [rank for rank in chosen if rank not in but][:_WITNESSES]


def _untimed_series(photos: pd.DataFrame) -> list[list[int]]:
    """Plain sheets of one size, by their names: a camera without a clock still numbers its frames.

    The search cannot be left to find these, since they have too few key points to be aligned.
    """
    plain = photos[photos.highlights - photos.brightness < _PLAIN]
    names = [_NUMBER.sub(lambda number: number[0].zfill(20), key) for key in plain.key.tolist()]
    plain = plain.assign(name=names).sort_values(["name", "id"])
    sizes = plain.groupby(["source", "original_width", "original_height"])
    return [own.index.tolist() for _, own in sizes if len(own) >= CROWD]
