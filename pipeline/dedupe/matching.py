"""From candidates to links: each new photo is judged against the kept photos that it resembles."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, compress
from typing import TypeVar

from scipy.cluster.hierarchy import DisjointSet

from pipeline.dedupe.comparison import Photo
from pipeline.dedupe.jobs import CROWD, SHARING_A_VIEW, Rival, judge_all, screen_all
from pipeline.dedupe.library import Library
from pipeline.dedupe.links import Relation
from pipeline.dedupe.search import Index, candidates
from pipeline.dedupe.verdict import Verdict
from pipeline.progress import progress
from pipeline.workers import Workers

Item = TypeVar("Item")
Verdicts = dict[int, dict[int, Verdict]]  # By the later photo, then the earlier one.

_SCREENED_AT_ONCE = 512
_JUDGED_AT_ONCE = 24
_MOST_KEPT_RIVALS, _MOST_DROPPED_RIVALS = 5, 2
_COPIES = (Verdict.COPY, Verdict.MARKED_COPY)


def match(
    library: Library, first_new: int, kept_for: Mapping[int, int], workers: Workers
) -> list[tuple[int, int, Relation]]:
    """Links, the earlier photo first. `kept_for` has the kept photo of each earlier copy."""
    pairs = candidates(Index.of(library.fingerprints), first_new).tolist()
    resembles = _screen(library, pairs, workers)
    kept_for = dict(kept_for)
    verdicts: Verdicts = {}
    with progress("compare", len(resembles)) as advance:
        for wave in _waves(resembles):
            rivals = {rank: _rivals(resembles[rank], kept_for) for rank in wave}
            for judged in _judge(library, rivals, workers):
                for rank, found in judged.items():
                    verdicts[rank] = found = _without_false_logos(found)
                    originals = [r for r in found if found[r] in _COPIES and r not in kept_for]
                    if originals:
                        kept_for[rank] = min(originals)
                advance(len(judged))
    return list(_links(verdicts, kept_for))


def _screen(library: Library, pairs: list[list[int]], workers: Workers) -> dict[int, list[int]]:
    """The earlier photos that each new one may be linked to."""
    jobs = (
        (batch, {rank: library.facts(rank) for rank in set(chain(*batch))})
        for batch in _batches(pairs, _SCREENED_AT_ONCE)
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


def _waves(resembles: Mapping[int, list[int]]) -> list[list[int]]:
    """Each photo comes a wave after those it resembles, so it is known which of them are kept."""
    depths: dict[int, int] = {}
    waves = defaultdict(list)
    for rank in sorted(resembles):
        depths[rank] = 1 + max(depths.get(earlier, 0) for earlier in resembles[rank])
        waves[depths[rank]].append(rank)
    return list(waves.values())


def _rivals(resembled: list[int], kept_for: Mapping[int, int]) -> list[Rival]:
    """A kept photo stands in for its copies, so that fifty copies take fifty comparisons."""
    rivals = [Rival(rank, kept_for.get(rank, rank)) for rank in resembled]
    kept = list(dict.fromkeys(Rival(rival.kept, rival.kept) for rival in rivals))
    dropped = [rival for rival in rivals if rival.rank != rival.kept]
    return kept[:_MOST_KEPT_RIVALS] + dropped[:_MOST_DROPPED_RIVALS]


def _judge(
    library: Library, rivals: dict[int, list[Rival]], workers: Workers
) -> Iterator[Verdicts]:
    def job(batch: Sequence[int]) -> tuple[dict[int, list[Rival]], dict[int, Photo]]:
        needed = {*batch, *(rival.rank for rank in batch for rival in rivals[rank])}
        return {rank: rivals[rank] for rank in batch}, {
            rank: library.photo(rank) for rank in needed
        }

    # Photos with the same rival share a batch, and so its decoding.
    ranks = sorted(rivals, key=lambda rank: rivals[rank][0])
    size = min(_JUDGED_AT_ONCE, -(-len(ranks) // workers.count))
    return workers.map(judge_all, map(job, _batches(ranks, size)))


def _without_false_logos(found: dict[int, Verdict]) -> dict[int, Verdict]:
    """What seems a logo may be a moth, if another photo matches better or many share the view."""
    verdicts = found.values()
    if Verdict.COPY in verdicts or sum(v in SHARING_A_VIEW for v in verdicts) >= 2:
        return {r: Verdict.DOUBT if v is Verdict.MARKED_COPY else v for r, v in found.items()}
    return found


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
        if verdict in _COPIES:
            yield earlier, later, Relation.COPY
        elif verdict is Verdict.RELATIVE or (verdict is Verdict.DOUBT and not in_crowd):
            yield earlier, later, Relation.RELATIVE


def _batches(items: Sequence[Item], size: int) -> Iterator[Sequence[Item]]:
    return (items[start : start + size] for start in range(0, len(items), size))
