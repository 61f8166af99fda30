"""Keeps FiftyOne's samples and the log of decisions in step."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

import fiftyone as fo

from pipeline.dataset.decisions import Action, Decision, log_lock, record
from pipeline.photos.boxes import crop_id, in_order
from pipeline.workspace.paths import Workspace
from quality.review.curated import Curated, Request
from quality.review.detections import Detections, as_boxes, as_detections
from quality.review.documents import EDITED, SampleDocuments, dataset_name
from quality.review.queues import WORK, Queue, is_closed

_QUEUES = {queue.title: queue for queue in Queue}
_PATHS = {
    "label": "label.label",
    "prediction": "prediction.label",
    "width": "metadata.width",
    "height": "metadata.height",
    "box_labels": "boxes.detections.label",
    "box_shares": "boxes.detections.bounding_box",
}


class Sample(NamedTuple):
    """The fields of a FiftyOne sample that decisions read or change."""

    id: str
    key: str
    photo: str
    subject: str
    queue: str
    dropped: bool
    replaced: object
    label: str | None
    prediction: str | None
    first_label: str | None
    logged_label: str | None
    closed: bool
    decision: str | None
    decided_at: float | None
    width: int
    height: int
    box_labels: list[str] | None
    box_shares: list[list[float]] | None
    first_boxes: list[Any] | None
    logged_boxes: list[Any] | None

    @property
    def is_frame(self) -> bool:
        """Shown whole, so that boxes on it mean something."""
        return self.queue == Queue.FRAMES.title

    @property
    def detections(self) -> list[Any]:
        return [list(box) for box in zip(self.box_labels or (), self.box_shares or (), strict=True)]

    def box_requests(self, action: Action, curated: Curated) -> list[Request]:
        """For its boxes as they are. A crop's own label would outrank its box's new one."""
        boxes, before = (
            as_boxes(own or (), (self.width, self.height), curated.taxonomy)
            for own in (self.detections, self.logged_boxes)
        )
        requests = [Request(f"'{self.key}'", self.photo, action, None, self.queue, boxes)]
        for box in in_order(set(boxes) - set(before)):
            crop = crop_id(self.photo, box)
            if box.label and crop in curated.photos.index and curated.decided_label(crop):
                requests.append(
                    Request(f"'{self.key}'", crop, Action.RELABEL, box.label, self.queue)
                )
        return requests

    def request(self, action: Action, label: str | None = None) -> Request:
        return Request(f"'{self.key}'", self.photo, action, label, self.queue)


class Mirror:
    def __init__(self, workspace: Workspace, documents: SampleDocuments) -> None:
        self._workspace = workspace
        self._documents = documents

    def find(self, ids: Sequence[str]) -> list[Sample]:
        return _samples(self._dataset().select(ids))

    def open_cases(self) -> dict[Queue, int]:
        tiles = self._dataset().match({"replaced": None, "closed": False})
        cases = set(zip(*tiles.values(["queue", "case"]), strict=True))
        return {queue: sum(title == queue.title for title, _ in cases) for queue in WORK}

    def collect(self, who: str) -> None:
        """Log each edit. One that means nothing, such as an emptied label, is put back."""
        if not self._documents.has_edits():
            return
        with log_lock(self._workspace):
            dataset = self._dataset()
            edited = _samples(dataset.match(EDITED).sort_by("last_modified_at", create_index=False))
            curated = Curated.load(self._workspace)
            latest = {
                curated.kept(sample.photo): requests
                for sample in edited
                if curated.knows(sample.photo) and (requests := _edits(sample, curated))
            }
            record(self._workspace, curated.decide(chain(*latest.values()), who))
            self._documents.keep_books(
                {s.id: {"logged_label": s.label, "logged_boxes": s.detections} for s in edited}
            )
            self.show_log()

    def show_log(self) -> None:
        """Give each sample the label, boxes and state that the log gives its photo."""
        with log_lock(self._workspace):
            dataset, curated = self._dataset(), Curated.load(self._workspace)
            listed: set[str] = set()
            labels, boxes = [], []
            changes: dict[str, dict[str, Any]] = defaultdict(dict)
            for sample in _samples(dataset.exists("photo")):
                label = curated.decided_label(sample.photo) or sample.first_label
                if label != sample.logged_label:
                    labels.append((sample.id, sample.logged_label, label))
                if (own := _boxes(sample, curated)) is not None:
                    boxes.append((sample.id, sample.logged_boxes or [], own))
                state = _state(sample, curated)
                # A photo may be in several queues, but it is listed once among the decided.
                if state["decided_at"] and not sample.replaced:
                    if sample.photo in listed:
                        state["decided_at"] = None
                    listed.add(sample.photo)
                for field, value in state.items():
                    if getattr(sample, field) != value:
                        changes[sample.id][field] = value
            self._documents.replace_labels(labels)
            self._documents.replace_boxes(boxes)
            self._documents.keep_books(changes)

    def _dataset(self) -> fo.Dataset:
        return fo.load_dataset(dataset_name(self._workspace))


def _samples(view: fo.DatasetView) -> list[Sample]:
    paths = [_PATHS.get(field, field) for field in Sample._fields]
    return [Sample(*values) for values in zip(*view.values(paths), strict=True)]


def _edits(sample: Sample, curated: Curated) -> list[Request]:
    if sample.is_frame and sample.detections != (sample.logged_boxes or []):
        return sample.box_requests(Action.BOXES, curated)
    is_label = sample.label != sample.logged_label and curated.is_class(sample.label or "")
    if is_label and not curated.is_frame(sample.photo):
        return [sample.request(Action.RELABEL, sample.label)]
    return []


def _boxes(sample: Sample, curated: Curated) -> Detections | None:
    """Those that it should show, unless it does. Replacing them would upset an open editor."""
    logged = sample.logged_boxes or []
    if not sample.is_frame:
        return [] if logged else None
    size, decision = (sample.width, sample.height), curated.boxings.get(sample.photo)
    wanted = as_detections(decision.boxes or (), size) if decision else sample.first_boxes or []
    is_shown = as_boxes(logged, size, curated.taxonomy) == as_boxes(wanted, size, curated.taxonomy)
    return None if is_shown else wanted


def _state(sample: Sample, curated: Curated) -> dict[str, Any]:
    decision = curated.latest.get(curated.kept(sample.photo))
    when = decision.when.timestamp() if decision and decision.id == sample.photo else None
    return {
        "closed": is_closed(_QUEUES[sample.queue], sample.subject, sample.dropped, curated),
        "decision": decision and _describe(decision),
        "decided_at": when,
    }


def _describe(decision: Decision) -> str:
    return f"{decision.action.replace('_', ' ')} ({decision.who})"
