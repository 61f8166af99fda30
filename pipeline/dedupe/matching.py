"""From candidates to verdicts: each new photo is judged against the kept ones that it resembles."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from pipeline.dedupe.jobs import Trial, judge_all, screen_all
from pipeline.dedupe.library import Library
from pipeline.dedupe.search import candidates
from pipeline.dedupe.series import Series
from pipeline.dedupe.verdict import Screening, Verdict
from pipeline.progress import progress
from pipeline.workers import Workers

_SCREENED_AT_ONCE = 512
_JUDGED_AT_ONCE = 24


class Matched(NamedTuple):
    verdicts: dict[tuple[int, int], Verdict]  # By the earlier photo and the later one.
    kept_for: dict[int, int]  # The kept photo of each copy, old or new.
    twins: list[tuple[int, int]]  # Timed frames, each after that most like it; the closest first.


def match(
    library: Library,
    series: Series,
    first_new: int,
    kept_for: Mapping[int, int],
    apart: frozenset[int],
    workers: Workers,
) -> Matched:
    """`kept_for` has each earlier copy's kept photo, and `apart` those that curators call none."""
    resembles, twins = _screen(
        library, series, candidates(library.fingerprints, first_new).tolist(), workers
    )
    matched = Matched({}, dict(kept_for), twins)
    with progress("compare", len(resembles)) as advance:
        for families in _rounds(resembles):
            trials = (
                _trial(library, {rank: resembles[rank] for rank in batch}, matched.kept_for, apart)
                for batch in _batches(families, workers.count)
            )
            for judged, dropped in workers.map(judge_all, trials):
                for later, found in judged.items():
                    matched.verdicts.update({(earlier, later): found[earlier] for earlier in found})
                matched.kept_for.update(dropped)
                advance(len(judged))
    return matched


def _screen(
    library: Library, series: Series, pairs: list[list[int]], workers: Workers
) -> tuple[dict[int, list[int]], list[tuple[int, int]]]:
    """The earlier photos that each new one is to be judged against, and the twins."""
    batches = (pairs[at : at + _SCREENED_AT_ONCE] for at in range(0, len(pairs), _SCREENED_AT_ONCE))
    jobs = (
        (batch, {rank: library.outline(rank) for rank in set(chain(*batch))}) for batch in batches
    )
    screenings = []
    # Starting the workers takes longer than one batch.
    screen = workers.map if len(pairs) > _SCREENED_AT_ONCE else map
    with progress("align", len(pairs)) as advance:
        for results in screen(screen_all, jobs):
            screenings += results
            advance(len(results))
    resembles = defaultdict(list)
    twins: dict[int, int] = {}
    for (later, earlier), screening in zip(pairs, screenings, strict=True):
        # A visit is one group already, so it changes nothing whether its frames are relatives.
        may_join = screening is Screening.TAKEN_APART and not series.in_one_visit(earlier, later)
        if may_join or screening is Screening.TO_JUDGE:
            resembles[later].append(earlier)
        elif screening is Screening.TIMED_FRAMES:
            twins.setdefault(later, earlier)
    sketches = library.fingerprints["sketch"]
    apart = {(a, b): np.linalg.norm(sketches[a] - sketches[b]) for b, a in twins.items()}
    return resembles, sorted(apart, key=apart.__getitem__)


def _rounds(resembles: Mapping[int, list[int]]) -> list[list[list[int]]]:
    """The photos to judge in each round, as families: new photos that resemble one another.

    A photo needs to know which of those that it resembles are kept. So a small family is judged in
    one go, which also decodes each of its photos once. In a large one, as of a fixed camera's
    frames, each photo comes alone, a round after those that it resembles.
    """
    families = DisjointSet(resembles)
    for rank, resembled in resembles.items():
        for earlier in resembles.keys() & resembled:
            families.merge(rank, earlier)
    small = [sorted(family) for family in families.subsets() if len(family) <= _JUDGED_AT_ONCE]
    rounds = defaultdict(list, {1: small})
    depths: dict[int, int] = {}
    for rank in sorted(resembles.keys() - chain(*small)):
        depths[rank] = 1 + max(depths.get(earlier, 0) for earlier in resembles[rank])
        rounds[depths[rank]].append([rank])
    # Families that resemble the same photo share a batch, and so its decoding.
    return [
        sorted(families, key=lambda ranks: min(resembles[ranks[0]])) for families in rounds.values()
    ]


def _batches(families: list[list[int]], workers: int) -> Iterator[list[int]]:
    """Ever smaller towards the end, so that the workers finish together."""
    left = sum(map(len, families))
    batch: list[int] = []
    for family in families:
        batch += family
        if len(batch) >= min(_JUDGED_AT_ONCE, left / (2 * workers)):
            yield batch
            batch, left = [], left - len(batch)
    if batch:
        yield batch


def _trial(
    library: Library,
    resembles: dict[int, list[int]],
    kept_for: Mapping[int, int],
    apart: frozenset[int],
) -> Trial:
    earlier = set(chain(*resembles.values()))
    dropped = {rank: kept_for[rank] for rank in earlier if rank in kept_for}
    needed = {*resembles, *earlier, *dropped.values()}
    return Trial(resembles, dropped, apart & needed, {rank: library.photo(rank) for rank in needed})
