"""Keeps each boxed photo at full size, and cuts a crop from that for each labelled box."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from PIL import Image

from pipeline.dataset.decisions import read_decisions
from pipeline.dataset.taxonomy import Taxonomy
from pipeline.formats.prose import count_of
from pipeline.ingest.reader import pixel_settings
from pipeline.params import IngestParams
from pipeline.photos.boxes import Box, crop_id, cut
from pipeline.photos.decode import UnreadablePhotoError, at_most, decode
from pipeline.photos.measures import measure
from pipeline.photos.pixels import encode, encode_whole, preview
from pipeline.photos.stored import Area, StoredPhoto
from pipeline.progress import log, progress
from pipeline.sources.entries import Entry
from pipeline.store.boxed import boxed_ids, may_have_boxes, read_boxes
from pipeline.store.files import describe_files
from pipeline.store.index import Store
from pipeline.store.originals import fetch_originals
from pipeline.store.records import FileRecord, Kind, PhotoFacts
from pipeline.store.writer import StoreWriter
from pipeline.workers import Workers
from pipeline.workspace.paths import Workspace

_CROPS_AT_ONCE = 256
_NO_FILE = Entry("", "", 0)


class _Cutting(NamedTuple):
    frame: str
    original: StoredPhoto
    boxes: list[Box]
    params: IngestParams
    recipe: str


def cut_crops(
    workspace: Workspace, params: IngestParams, recipe: str, writer: StoreWriter, workers: Workers
) -> None:
    """Boxes may come before their frame or long after it, so this looks at all of them."""
    store, decisions = writer.store(), read_decisions(workspace)
    if not may_have_boxes(store, decisions):
        return
    taxonomy = Taxonomy.load(workspace.taxonomy)
    files = describe_files(store, taxonomy)
    lacking = boxed_ids(files, decisions) - set(store.originals.index)
    with progress("keep boxed frames", len(lacking)) as advance:
        for records in workers.map(_original, _fetched(workspace, store, lacking)):
            writer.add(records)
            advance(1)

    store = writer.store()
    is_current = store.crops.recipe.map(pixel_settings) == pixel_settings(recipe)
    have = set(store.crops.index[is_current])
    boxed = read_boxes(store, files, decisions, taxonomy)
    wanted = {
        frame: uncut
        for frame, boxes in sorted(boxed.to_crop(boxed.boxes).items())
        if (uncut := [box for box in boxes if crop_id(frame, box) not in have])
    }
    jobs = (
        _Cutting(frame, place.load(), boxes[start : start + _CROPS_AT_ONCE], params, recipe)
        for (frame, boxes), place in zip(
            wanted.items(), store.locate_originals(wanted), strict=True
        )
        for start in range(0, len(boxes), _CROPS_AT_ONCE)
    )
    total = sum(map(len, wanted.values()))
    with progress("cut crops", total) as advance:
        for records in workers.map(_crops, jobs):
            writer.add(records)
            advance(len(records))
    writer.flush()
    if total:
        log.info("ingest: cut %s from %s", count_of(total, "crop"), count_of(len(wanted), "frame"))


def _fetched(workspace: Workspace, store: Store, ids: Iterable[str]) -> Iterator[tuple[str, bytes]]:
    """A frame that a curator boxed may since have left its source, but the review still has it."""
    lacking = set(ids)
    for id_, data in fetch_originals(workspace, store, lacking):
        lacking.discard(id_)
        yield id_, data
    for id_ in sorted(lacking):
        if (shown := workspace.review_frame(id_)).exists():
            yield id_, shown.read_bytes()


def _original(job: tuple[str, bytes]) -> list[FileRecord]:
    """Upright and without its metadata, which may hold a position."""
    id_, data = job
    try:
        photo = decode(data)
        jpeg = encode_whole(photo.image)
    except UnreadablePhotoError, ValueError:  # Wider than a JPEG can be. Its annotation is told.
        return []
    facts = _facts(photo.image, photo.image.size, (0, 0, *photo.image.size))
    return [
        FileRecord(
            "", _NO_FILE, "", Kind.ORIGINAL, None, id_, jpeg, facts, orientation=photo.orientation
        )
    ]


def _crops(job: _Cutting) -> list[FileRecord]:
    frame, records = job.original.content(), []
    for box in job.boxes:
        crop = cut(frame, box)
        jpeg, size, area = encode(at_most(crop, job.params.size), job.params)
        id_, facts = crop_id(job.frame, box), _facts(crop, size, area)
        records.append(FileRecord("", _NO_FILE, job.recipe, Kind.CROP, None, id_, jpeg, facts))
    return records


def _facts(image: Image.Image, size: tuple[int, int], area: Area) -> PhotoFacts:
    return PhotoFacts(*image.size, None, None, *size, *area, **measure(preview(image)))
