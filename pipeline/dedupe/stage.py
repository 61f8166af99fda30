"""Match new photos against all photos, and record the verified pairs."""

import sqlite3
from collections import Counter
from contextlib import closing

import pandas as pd

from pipeline.assemble.copies import choose_copies
from pipeline.assemble.flags import BLANK_SPREAD
from pipeline.dedupe.links import Ledger, Link, Relation, read_links
from pipeline.errors import PestlineError
from pipeline.memory import Memory
from pipeline.params import WorkersParams
from pipeline.progress import log
from pipeline.store import Store
from pipeline.versions.formats import stage_version
from pipeline.workers import Workers
from pipeline.workspace import Workspace


def run(workspace: Workspace) -> None:
    with Workers(WorkersParams.load(workspace)) as workers:
        dedupe(workspace, workers)


def dedupe(workspace: Workspace, workers: Workers) -> None:
    Memory(workspace, workspace.store)
    store = Store(workspace.store)
    ledger = Ledger(Memory(workspace, workspace.links), stage_version("dedupe"))
    ranked = _ranked(store.photos[store.photos.spread >= BLANK_SPREAD])
    is_matched = ranked.isin(ledger.matched)
    old, new = ranked[is_matched], ranked[~is_matched]
    links = _match(workspace, store, old, new, workers) if len(new) else []
    ledger.add(new, links)
    counts = Counter(link.relation for link in links)
    log.info(
        "dedupe: matched %s new photos: %s pairs of copies, %s of relatives",
        *(f"{count:,}" for count in (len(new), counts[Relation.COPY], counts[Relation.RELATIVE])),
    )


def _ranked(photos: pd.DataFrame) -> pd.Index:
    """The order in which `assemble` keeps photos: the earliest night first, then the largest."""
    sized = photos.assign(area=photos.original_width * photos.original_height)
    return sized.sort_values(["first_night", "area", "id"], ascending=[True, False, True]).index


def _match(
    workspace: Workspace, store: Store, old: pd.Index, new: pd.Index, workers: Workers
) -> list[Link]:
    # Imported here, so that a night without new photos does not wait for OpenCV and SciPy.
    from pipeline.dedupe.library import Library
    from pipeline.dedupe.matching import match

    ids = old.append(new)
    earlier = read_links(workspace.links)
    copies = earlier[earlier.relation == Relation.COPY]
    pairs = zip(copies.a.tolist(), copies.b.tolist(), strict=True)
    copy_of = choose_copies(old.tolist(), pairs, never_dropped=(), earlier_copy_of={})
    names = ids.tolist()
    ranks = {id_: rank for rank, id_ in enumerate(names)}
    kept_for = {ranks[copy]: ranks[kept] for copy, kept in copy_of.items()}
    cache = workspace.cache / f"fingerprints-v{stage_version('dedupe')}.db"
    try:
        library = Library(store, ids, cache)
        with closing(library.fingerprints):
            found = match(library, len(old), kept_for, workers)
    except sqlite3.DatabaseError as error:
        raise PestlineError(
            f"{workspace.relative(cache)} cannot be used ({error}): "
            "make room on the disk, or delete that file, which the next run makes again."
        ) from None
    return [Link(names[a], names[b], relation) for a, b, relation in found]
