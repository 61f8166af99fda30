"""Match new photos against all photos, and record the verified pairs."""

from collections import Counter

import pandas as pd

from pipeline.dataset.copies import choose_copies, keeping_order
from pipeline.dataset.decisions import read_decisions, set_apart
from pipeline.dataset.links import Link, LinkWriter, Relation, read_links
from pipeline.dataset.manifest import last_passed, one_row_a_photo
from pipeline.dataset.taxonomy import Taxonomy
from pipeline.dedupe.better import replacements
from pipeline.dedupe.grouping import ask, sort_views, still_open
from pipeline.dedupe.library import Library
from pipeline.dedupe.matching import Matched, match
from pipeline.dedupe.series import Series
from pipeline.dedupe.verdict import COPIES, LINKED
from pipeline.errors import PestlineError
from pipeline.params import DatasetParams, WorkersParams
from pipeline.photos.flags import BLANK_SPREAD
from pipeline.progress import log
from pipeline.sources.capture.clocks import moments
from pipeline.sources.capture.visits import timed_frames
from pipeline.store.files import describe_files, describe_photos
from pipeline.store.index import Store
from pipeline.workers import Workers
from pipeline.workspace.outputs import OutputWriter, verify_output
from pipeline.workspace.paths import Workspace
from pipeline.workspace.stage_versions import stage_version


def run(workspace: Workspace) -> None:
    with Workers(WorkersParams.load(workspace)) as workers:
        dedupe(workspace, DatasetParams.load(workspace), workers)


def dedupe(workspace: Workspace, params: DatasetParams, workers: Workers) -> None:
    verify_output(workspace, workspace.store)
    store = Store(workspace.store)
    writer = LinkWriter(OutputWriter(workspace, workspace.links), stage_version("dedupe"))
    files = describe_files(store, Taxonomy.load(workspace.taxonomy))
    photos = keeping_order(describe_photos(store, files).query(f"spread >= {BLANK_SPREAD}"))
    if not photos.fingerprinted.eq(True).all():
        raise PestlineError("`ingest` has yet to fingerprint some photos: run `pestline run`.")
    is_matched = photos.index.isin(writer.matched)
    old, new = photos[is_matched], photos[~is_matched]
    files = files[files.id.isin(photos.index)].sort_values("time", kind="stable")
    library = Library(store, pd.concat([old, new]), moments(files))
    series = Series(timed_frames(files, params.visit_gap_minutes), library)

    matched = _match(workspace, library, series, old, workers) if len(new) else Matched({}, {}, [])
    found = [
        (a, b, Relation.COPY if verdict in COPIES else Relation.RELATIVE)
        for (a, b), verdict in matched.verdicts.items()
        if verdict in LINKED
    ]
    found += replacements(library, matched.verdicts, matched.kept_for, workers)

    # A late frame, a table or a new layout can make a gap between old frames, too.
    ids = library.ids
    gaps = {(a, b) for a, b in series.gaps(len(old)) if (ids[a], ids[b]) not in writer.checked}
    relatives, questions = sort_views(matched, gaps | series.neighbours(len(old)), series)
    found += [(a, b, Relation.RELATIVE) for a, b in relatives]
    questions = still_open(questions, [(a, b) for a, b, _ in found])
    found += [(a, b, Relation.RELATIVE) for a, b in ask(library, questions, workers)]

    links = {Link(ids[a], ids[b], relation) for a, b, relation in found}
    writer.add(new.index, [(ids[a], ids[b]) for a, b in gaps], links)
    counts = Counter(link.relation for link in links)
    log.info(
        "dedupe: matched %s new photos: %s pairs of copies, %s of relatives",
        *(f"{n:,}" for n in (len(new), counts[Relation.COPY], counts[Relation.RELATIVE])),
    )


def _match(
    workspace: Workspace, library: Library, series: Series, old: pd.DataFrame, workers: Workers
) -> Matched:
    """Against the photos that `assemble` keeps."""
    verify_output(workspace, workspace.gate)
    decisions, earlier = read_decisions(workspace), one_row_a_photo(last_passed(workspace))
    copy_of = choose_copies(old, read_links(workspace.links), decisions, earlier)
    ranks = library.ranks
    kept_for = {ranks[copy]: ranks[kept] for copy, kept in copy_of.items()}
    apart = frozenset(ranks[photo] for photo in set_apart(decisions) if photo in ranks)
    return match(library, series, len(old), kept_for, apart, workers)
