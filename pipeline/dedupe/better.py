"""Finds the new copies that should be kept in the place of their kept photo."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from pipeline.dataset.links import Relation
from pipeline.dedupe.jobs import are_copies
from pipeline.dedupe.library import Library
from pipeline.dedupe.verdict import Verdict
from pipeline.workers import Workers


def replacements(
    library: Library,
    verdicts: Mapping[tuple[int, int], Verdict],
    kept_for: Mapping[int, int],
    workers: Workers,
) -> Iterator[tuple[int, int, Relation]]:
    """Each better copy's links to the kept photo and to its other copies, verified on itself."""
    splits = library.photos.given_split.fillna("train").tolist()
    better: dict[int, int] = {}
    for (kept, later), verdict in sorted(verdicts.items()):  # So the first in keeping order wins.
        is_better = verdict is Verdict.BETTER_COPY and splits[later] in ("train", splits[kept])
        if is_better and kept_for.get(later) == kept:
            better.setdefault(kept, later)
    copies = defaultdict(list)
    for copy, kept in sorted(kept_for.items()):
        if better.get(kept, copy) != copy:
            copies[kept].append(copy)
    jobs = (
        [library.photo(rank) for rank in (later, kept, *copies[kept])]
        for kept, later in better.items()
    )
    for (kept, later), (takes_over, *others) in zip(
        better.items(), workers.map(are_copies, jobs), strict=True
    ):
        if takes_over:
            yield later, kept, Relation.BETTER
            verified = (copy for copy, is_copy in zip(copies[kept], others, strict=True) if is_copy)
            yield from ((later, copy, Relation.COPY) for copy in verified)
