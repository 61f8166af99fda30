"""Keeps FiftyOne's samples and the log of decisions in step."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import fiftyone as fo

from pipeline.dataset.decisions import Action, Decision, log_lock, record
from pipeline.workspace.paths import Workspace
from quality.review.curated import Curated, Request
from quality.review.documents import EDITED, SampleDocuments, dataset_name
from quality.review.queues import WORK, Queue, is_closed

_QUEUES = {queue.title: queue for queue in Queue}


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
        """Log each edited label. One that was emptied is no decision, and is put back."""
        if not self._documents.has_edits():
            return
        with log_lock(self._workspace):
            dataset = self._dataset()
            edited = _samples(dataset.match(EDITED).sort_by("last_modified_at", create_index=False))
            curated = Curated.load(self._workspace)
            latest = {
                curated.kept(sample.photo): sample.request(Action.RELABEL, sample.label)
                for sample in edited
                if curated.is_class(sample.label or "") and sample.photo in curated.photos.index
            }
            record(self._workspace, curated.decide(latest.values(), who))
            labels = {sample.id: sample.label for sample in edited}
            dataset.set_values("logged_label", labels, key_field="id")
            self.show_log()

    def show_log(self) -> None:
        """Give each sample the label and the state that the log gives its photo."""
        with log_lock(self._workspace):
            dataset, curated = self._dataset(), Curated.load(self._workspace)
            listed: set[str] = set()
            labels = []
            changes: dict[str, dict[str, Any]] = defaultdict(dict)
            for sample in _samples(dataset.exists("photo")):
                label = curated.decided_label(sample.photo) or sample.first_label
                if label != sample.logged_label:
                    labels.append((sample.id, sample.logged_label, label))
                state = _state(sample, curated)
                # A photo may be in several queues, but it is listed once among the decided.
                if state["decided_at"] and not sample.replaced:
                    if sample.photo in listed:
                        state["decided_at"] = None
                    listed.add(sample.photo)
                for field, value in state.items():
                    if getattr(sample, field) != value:
                        changes[field][sample.id] = value
            self._documents.replace_labels(labels)
            for field, values in changes.items():
                dataset.set_values(field, values, key_field="id")

    def _dataset(self) -> fo.Dataset:
        return fo.load_dataset(dataset_name(self._workspace))


def _samples(view: fo.DatasetView) -> list[Sample]:
    paths = [f"{f}.label" if f in ("label", "prediction") else f for f in Sample._fields]
    return [Sample(*values) for values in zip(*view.values(paths), strict=True)]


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
