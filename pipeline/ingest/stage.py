"""List every source, read what is new or changed, and add it to the store."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import chain

from pipeline.dataset.erased import Erased
from pipeline.errors import PestlineError
from pipeline.formats.prose import count_of
from pipeline.ingest.crops import cut_crops
from pipeline.ingest.plan import Plan
from pipeline.ingest.reader import Item, Reader, photo_recipe, read_batch
from pipeline.ingest.redo import outdated, redo_from_pixels
from pipeline.params import IngestParams, WorkersParams
from pipeline.progress import log, progress
from pipeline.sources.entries import Entry
from pipeline.sources.layout import is_archive
from pipeline.sources.locations import locate
from pipeline.sources.params import Source, Sources
from pipeline.store.index import Store
from pipeline.store.records import FileRecord, Kind
from pipeline.store.writer import StoreWriter
from pipeline.workers import WorkerDiedError, Workers
from pipeline.workspace.outputs import OutputWriter
from pipeline.workspace.paths import Workspace
from pipeline.workspace.stage_versions import stage_version


def run(workspace: Workspace) -> None:
    sources, params = Sources.load(workspace).named, IngestParams.load(workspace)
    with Workers(WorkersParams.load(workspace)) as workers:
        writer = ingest(workspace, sources, params, workers)
        cut_crops(workspace, params, photo_recipe(params, stage_version("ingest")), writer, workers)


def ingest(
    workspace: Workspace, sources: dict[str, Source], params: IngestParams, workers: Workers
) -> StoreWriter:
    output, store = OutputWriter(workspace, workspace.store), Store(workspace.store)
    version, erased = stage_version("ingest"), Erased.load(workspace)
    # Every source is listed first, so that one that fails stops the run before any work.
    readers = (
        Reader(name, source, locate(source.uri, workspace.root), params, version)
        for name, source in sources.items()
    )
    plans, barred = [Plan(reader, store, erased) for reader in readers], len(erased.files)
    if store.index.empty and all(plan.is_empty or not plan.pending for plan in plans):
        raise PestlineError(
            "No source has any files, erased ones apart: "
            "upload some photos, or correct `sources` in params.yaml."
        )
    writer = StoreWriter(output, store)
    read = _read_pending(plans, workspace, writer, workers)
    if again := len(erased.files) - barred:
        erased.save(workspace)
        log.warning("Warning: sent again, and left out: %s.", count_of(again, "erased file"))

    writer.add(_departures(store, plans))

    recipe = photo_recipe(params, version)
    if not outdated(store, recipe).empty:
        redo_from_pixels(writer.store(), params, recipe, writer, workers)
    writer.finish(sources)
    if waiting := read.pop(Kind.UNAVAILABLE, 0):
        log.warning("Warning: %s files could not be fetched, and are tried again.", f"{waiting:,}")
    log.info(
        "ingest: read %s new or changed files: %s photos, %s unreadable",
        *(f"{count:,}" for count in (read.total(), read[Kind.PHOTO], read[Kind.UNREADABLE])),
    )
    return writer


def _read_pending(
    plans: list[Plan], workspace: Workspace, writer: StoreWriter, workers: Workers
) -> Counter[Kind]:
    pending = [entry for plan in plans for entry in plan.pending]
    total = None if any(is_archive(entry.key) for entry in pending) else len(pending)
    read: Counter[Kind] = Counter()
    by_name = {plan.reader.name: plan for plan in plans}
    with workspace.scratch() as scratch, progress("ingest", total) as advance:
        batches = chain.from_iterable(plan.batches(scratch, workers) for plan in plans)
        for records in workers.map(read_batch, batches, rescue=partial(_one_by_one, workers)):
            writer.add(record for record in records if by_name[record.source].is_news(record))
            read.update(record.kind for record in records)
            advance(len(records))
    writer.flush()
    return read


def _departures(store: Store, plans: list[Plan]) -> Iterator[FileRecord]:
    """A file that has left stays in the data set, but its label yields to one that is there."""
    gone = [(plan.reader.name, key) for plan in plans for key in plan.departed()]
    present = store.latest[store.latest.kind != Kind.GONE]
    removed = present[~present.source.isin([plan.reader.name for plan in plans])]
    for source, key in (*gone, *zip(removed.source, removed.key, strict=True)):
        yield FileRecord(source, Entry(key, "", 0), "", Kind.GONE)


def _one_by_one(workers: Workers, batch: tuple[Reader, list[Item]]) -> list[FileRecord]:
    """Find the file that crashes a decoder, so that it cannot stop every night from now on."""
    reader, items = batch
    records = []
    crashes = 0
    for item in items:
        try:
            records += workers.alone(read_batch, (reader, [item]))
        except WorkerDiedError:
            crashes += 1
            if crashes > 3:  # Then the machine is at fault, not the files.
                raise
            entry = item if isinstance(item, Entry) else item.entry
            records.append(reader.record(entry, Kind.UNREADABLE, "it crashes the decoder"))
    return records
