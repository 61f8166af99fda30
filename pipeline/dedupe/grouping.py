"""Links the frames that are no copies, but may show the same insect."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import batched, chain, compress
from math import ceil

from scipy.cluster.hierarchy import DisjointSet

from pipeline.dedupe.jobs import CROWD, SHARING_A_VIEW
from pipeline.dedupe.library import Library
from pipeline.dedupe.matching import Matched
from pipeline.dedupe.series import Series, spread_out
from pipeline.dedupe.staying import Question, answer_all
from pipeline.dedupe.verdict import Verdict
from pipeline.progress import progress
from pipeline.workers import Workers

Pair = tuple[int, int]

_FEWEST_AT_ONCE, _MOST_AT_ONCE, _BATCHES = 6, 48, 4
_MARKED_SHARE = 2 / 3  # Of a view's pairs. With more, it is one photo that many sites have marked.


def sort_views(
    matched: Matched, gaps: Iterable[Pair], series: Series
) -> tuple[list[Pair], list[Question]]:
    """Of the pairs that share a view, those that are relatives, and questions on the others.

    In doubt two photos are relatives, unless so many share the view that it is a fixed camera's.
    """
    pairs = {
        pair: verdict
        for pair, verdict in matched.verdicts.items()
        if verdict in SHARING_A_VIEW and not series.in_one_visit(*pair)
    }
    kept = {rank: matched.kept_for.get(rank, rank) for rank in chain(*pairs)}
    views = DisjointSet(kept.values())
    for a, b in pairs:
        views.merge(kept[a], kept[b])
    by_view = defaultdict(list)
    for pair in sorted(pairs):
        by_view[views[kept[pair[0]]]].append(pair)

    relatives, fixed = [], set(chain(*matched.twins))
    questions = _on_series(gaps, matched.twins, series)
    for view, own in by_view.items():
        frames = sorted(views.subset(view))
        marked = sum(pairs[pair] is Verdict.MARKED for pair in own)
        is_camera = len(frames) >= CROWD and marked <= _MARKED_SHARE * len(own)
        for a, b in own:
            if is_camera or {a, b} <= fixed or pairs[a, b] is Verdict.BACKGROUND:
                untimed = Question(a, b, spread_out(frames, kept[a], kept[b]), ())
                questions.append(series.question(a, b) or untimed)
            else:
                relatives.append((a, b))
    return relatives, questions


def _on_series(gaps: Iterable[Pair], twins: Sequence[Pair], series: Series) -> list[Question]:
    # Each of a device's frames is a twin of some other, so one question on two visits is enough.
    closest = {series.visits(*pair): pair for pair in reversed(twins)}
    pairs = {(min(pair), max(pair)) for pair in chain(gaps, closest.values())}
    questions = [
        series.question(a, b) or Question(a, b, (), ())
        for a, b in sorted(pairs)
        if not series.in_one_visit(a, b)
    ]
    return sorted(questions, key=lambda one: series.visits(one.a, one.b))  # To share witnesses.


def still_open(questions: Iterable[Question], linked: Collection[Pair]) -> list[Question]:
    """Without those on photos that these links put in one group already."""
    groups = DisjointSet(chain(*linked))
    for pair in linked:
        groups.merge(*pair)
    return [
        one
        for one in questions
        if not (one.a in groups and one.b in groups and groups.connected(one.a, one.b))
    ]


def ask(library: Library, questions: Sequence[Question], workers: Workers) -> Iterator[Pair]:
    """The pairs that belong in one group."""
    # A batch asks nothing that its own answers settle, so its size may not depend on the workers.
    size = min(max(ceil(len(questions) / _BATCHES), _FEWEST_AT_ONCE), _MOST_AT_ONCE)
    batches = list(batched(questions, size, strict=False))
    jobs = ((batch, {rank: library.photo(rank) for rank in _ranks(batch)}) for batch in batches)
    with progress("compare frames", len(questions)) as advance:
        for batch, answers in zip(batches, workers.map(answer_all, jobs), strict=True):
            yield from ((one.a, one.b) for one in compress(batch, answers))
            advance(len(batch))


def _ranks(questions: Iterable[Question]) -> set[int]:
    return {rank for one in questions for rank in (one.a, one.b, *one.before, *one.after)}
