"""From what FiftyOne's own editor has done to a sample, to decisions."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

from pipeline.dataset.decisions import Action, log_lock, record
from pipeline.errors import PestlineError
from pipeline.photos.boxes import crop_id, in_order
from pipeline.workspace.paths import Workspace
from quality.review.app.detections import Detections, as_boxes
from quality.review.app.documents import Document, SampleDocuments, sample_id
from quality.review.curated import Curated
from quality.review.queues import Queue, spot_checks
from quality.review.requests import Request, decide


def collect_edits(
    workspace: Workspace,
    documents: SampleDocuments,
    who: str,
    editors: Mapping[str, str] = {},
    curated: Curated | None = None,
) -> list[str]:
    """Logs each edit under the name that `editors` has for its sample, or else `who`.

    Returns the edited photos, whose samples are then due to be written again. So an edit that
    means nothing, such as an emptied label, is put back.
    """
    with log_lock(workspace):
        if not (edited := documents.edited()):
            return []
        curated = curated or Curated.load(workspace)
        checks, decisions = spot_checks(curated), []
        for sample in edited:
            with suppress(PestlineError):
                requests = _requests(sample, curated, sample["photo"] in checks)
                decisions += decide(curated, requests, editors.get(sample_id(sample["photo"]), who))
        record(workspace, decisions)
        documents.keep_books(
            {
                one["photo"]: {
                    "logged_label": _label(one),
                    "logged_boxes": _detections(one),
                    "stamp": None,
                }
                for one in edited
            }
        )
    return [sample["photo"] for sample in edited]


def box_requests(sample: Document, action: Action, curated: Curated) -> Iterator[Request]:
    """For its boxes as they are. A crop's own label would outrank its box's new one."""
    frame, size = sample["photo"], (sample["metadata"]["width"], sample["metadata"]["height"])
    boxes, before = (
        as_boxes(own, size, curated.inventory.taxonomy)
        for own in (_detections(sample), sample.get("logged_boxes") or ())
    )
    name, queue = curated.name(frame), Queue.FRAMES.title
    if not sample.get("is_whole"):
        raise PestlineError(f"{name} is not in the queue of frames")
    yield Request(name, frame, action, None, queue, boxes)
    for box in in_order(set(boxes) - set(before)):
        crop = crop_id(frame, box)
        if box.label and crop in curated.inventory.photos.index and curated.decided_label(crop):
            yield Request(name, crop, Action.RELABEL, box.label, queue)


def _requests(sample: Document, curated: Curated, is_spot_check: bool) -> Iterator[Request]:
    if sample.get("is_whole") and _detections(sample) != (sample.get("logged_boxes") or []):
        yield from box_requests(sample, Action.BOXES, curated)
    elif _label(sample) != sample.get("logged_label"):
        queue = Queue.SPOT_CHECK.title if is_spot_check else None
        yield Request("it", sample["photo"], Action.RELABEL, _label(sample), queue)


def _label(sample: Document) -> str | None:
    return (sample.get("label") or {}).get("label")


def _detections(sample: Document) -> Detections:
    boxes = (sample.get("boxes") or {}).get("detections") or []
    return [[box.get("label"), box.get("bounding_box")] for box in boxes]  # type: ignore[misc]
