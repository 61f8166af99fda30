"""From candidates to links: each new photo is judged against the kept photos that it resembles."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import chain, compress

from scipy.cluster.hierarchy import DisjointSet

from pipeline.dataset.links import Relation
from pipeline.dedupe.jobs import (
    COPIES,
    CROWD,
    SHARING_A_VIEW,
    Trial,
    Verdicts,
    judge_all,
    screen_all,
)
from pipeline.dedupe.library import Library
from pipeline.dedupe.search import candidates
from pipeline.dedupe.verdict import Verdict
from pipeline.progress import progress
from pipeline.workers import Workers

_SCREENED_AT_ONCE = 512
_JUDGED_AT_ONCE = 24


def match(
    library: Library,
    first_new: int,
    kept_for: Mapping[int, int],
    apart: frozenset[int],
    workers: Workers,
) -> list[tuple[int, int, Relation]]:
    """Links, the earlier photo first.

    `kept_for` has the kept photo of each earlier copy, and `apart` those that curators call none.
    """
    pairs = candidates(library.fingerprints, first_new).tolist()
    resembles = _screen(library, pairs, workers)
    kept_for = dict(kept_for)
    verdicts: Verdicts = {}
    with progress("compare", len(resembles)) as advance:
        for families in _rounds(resembles):
            trials = (
                _trial(library, {rank: resembles[rank] for rank in batch}, kept_for, apart)
                for batch in _batches(families, workers.count)
            )
            for judged, dropped in workers.map(judge_all, trials):
                verdicts |= judged
                kept_for |= dropped
                advance(len(judged))
    return list(_links(verdicts, kept_for))


def _screen(library: Library, pairs: list[list[int]], workers: Workers) -> dict[int, list[int]]:
    """The earlier photos that each new one may be linked to."""
    batches = (pairs[at : at + _SCREENED_AT_ONCE] for at in range(0, len(pairs), _SCREENED_AT_ONCE))
    jobs = (
        (batch, {rank: library.outline(rank) for rank in set(chain(*batch))}) for batch in batches
    )
    passed = []
    # Starting the workers takes longer than one batch.
    screen = workers.map if len(pairs) > _SCREENED_AT_ONCE else map
    with progress("align", len(pairs)) as advance:
        for results in screen(screen_all, jobs):
            passed += results
            advance(len(results))
    resembles = defaultdict(list)
    for later, earlier in compress(pairs, passed):
        resembles[later].append(earlier)
    return resembles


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
    size = min(_JUDGED_AT_ONCE, sum(map(len, families)) / workers)
    batch: list[int] = []
    for family in families:
        batch += family
        if len(batch) >= size:
            yield batch
            batch = []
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


def _links(verdicts: Verdicts, kept_for: Mapping[int, int]) -> Iterator[tuple[int, int, Relation]]:
    """In doubt it is a relative, unless so many photos share the view that it is a background."""
    pairs = [
        (earlier, later, verdict)
        for later, found in verdicts.items()
        for earlier, verdict in found.items()
    ]
    kept = {rank: kept_for.get(rank, rank) for a, b, _ in pairs for rank in (a, b)}
    views = DisjointSet(kept.values())
    for earlier, later, verdict in pairs:
        if verdict in SHARING_A_VIEW:
            views.merge(kept[earlier], kept[later])
    for earlier, later, verdict in pairs:
        in_crowd = views.subset_size(kept[earlier]) >= CROWD
        if verdict in COPIES:
            yield earlier, later, Relation.COPY
        elif verdict is Verdict.RELATIVE or (verdict is Verdict.DOUBT and not in_crowd):
            yield earlier, later, Relation.RELATIVE
