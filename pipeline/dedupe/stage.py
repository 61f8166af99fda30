"""Match new photos against all photos, and record the verified pairs."""

from collections import Counter

import pandas as pd

from pipeline.assemble.copies import choose_copies, keeping_order
from pipeline.assemble.flags import BLANK_SPREAD
from pipeline.dedupe.library import Library
from pipeline.dedupe.links import Ledger, Link, Relation, read_links
from pipeline.dedupe.matching import match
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
    ranked = keeping_order(store.photos[store.photos.spread >= BLANK_SPREAD]).index
    is_matched = ranked.isin(ledger.matched)
    old, new = ranked[is_matched], ranked[~is_matched]
    links = _match(workspace, store, old, new, workers) if len(new) else []
    ledger.add(new, links)
    counts = Counter(link.relation for link in links)
    log.info(
        "dedupe: matched %s new photos: %s pairs of copies, %s of relatives",
        *(f"{count:,}" for count in (len(new), counts[Relation.COPY], counts[Relation.RELATIVE])),
    )


def _match(
    workspace: Workspace, store: Store, old: pd.Index, new: pd.Index, workers: Workers
) -> list[Link]:
    if not store.photos.fingerprinted.eq(True).all():
        raise PestlineError("`ingest` has yet to fingerprint some photos: run `pestline run`.")
    library = Library(store, old.append(new))
    earlier = read_links(workspace.links)
    copies = earlier[earlier.relation == Relation.COPY]
    pairs = zip(copies.a.tolist(), copies.b.tolist(), strict=True)
    copy_of = choose_copies(old.tolist(), pairs, never_dropped=(), earlier_copy_of={})
    kept_for = {library.ranks[copy]: library.ranks[kept] for copy, kept in copy_of.items()}
    found = match(library, len(old), kept_for, workers)
    return [Link(library.ids[a], library.ids[b], relation) for a, b, relation in found]
