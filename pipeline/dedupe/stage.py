"""Match new photos against all photos, and record the verified pairs."""

from collections import Counter

import pandas as pd

from pipeline.dataset.copies import choose_copies, keeping_order
from pipeline.dataset.decisions import read_decisions, set_apart
from pipeline.dataset.links import Link, LinkWriter, Relation, read_links
from pipeline.dataset.manifest import last_passed, one_row_a_photo
from pipeline.dedupe.library import Library
from pipeline.dedupe.matching import match
from pipeline.errors import PestlineError
from pipeline.params import WorkersParams
from pipeline.photos.flags import BLANK_SPREAD
from pipeline.progress import log
from pipeline.store.index import Store
from pipeline.workers import Workers
from pipeline.workspace.outputs import OutputWriter, verify_output
from pipeline.workspace.paths import Workspace
from pipeline.workspace.stage_versions import stage_version


def run(workspace: Workspace) -> None:
    with Workers(WorkersParams.load(workspace)) as workers:
        dedupe(workspace, workers)


def dedupe(workspace: Workspace, workers: Workers) -> None:
    verify_output(workspace, workspace.store)
    store = Store(workspace.store)
    writer = LinkWriter(OutputWriter(workspace, workspace.links), stage_version("dedupe"))
    ranked = keeping_order(store.photos[store.photos.spread >= BLANK_SPREAD]).index
    is_matched = ranked.isin(writer.matched)
    old, new = ranked[is_matched], ranked[~is_matched]
    links = _match(workspace, store, old, new, workers) if len(new) else []
    writer.add(new, links)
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
    verify_output(workspace, workspace.gate)
    decisions, earlier = read_decisions(workspace), one_row_a_photo(last_passed(workspace))
    copy_of = choose_copies(store.photos.loc[old], read_links(workspace.links), decisions, earlier)
    ranks = library.ranks
    kept_for = {ranks[copy]: ranks[kept] for copy, kept in copy_of.items()}
    apart = frozenset(ranks[photo] for photo in set_apart(decisions) if photo in ranks)
    found = match(library, len(old), kept_for, apart, workers)
    return [Link(library.ids[a], library.ids[b], relation) for a, b, relation in found]
