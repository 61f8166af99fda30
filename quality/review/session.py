"""One open review: what its panel can do, and the thread that keeps it up to date."""

import threading
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Self

from filelock import FileLock

from pipeline.dataset.decisions import Action, Decision, log_lock, record
from pipeline.errors import PestlineError
from pipeline.progress import log
from pipeline.workspace.lock import file_lock
from pipeline.workspace.paths import Workspace
from quality.review import nightly
from quality.review.curated import Curated, Request
from quality.review.dataset import open_dataset, publish, replace_tiles
from quality.review.documents import dataset_name
from quality.review.mirror import Mirror, Sample
from quality.review.queues import Queue, build_queues, read_predictions, read_proposals, similar

_SECONDS_BETWEEN_LOOKS = 1
_SECONDS_AFTER_FAILURE = 60


class Session(AbstractContextManager["Session"]):
    def __init__(self, workspace: Workspace, mirror: Mirror, who: str) -> None:
        self.who = who
        self.mirror = mirror
        self.dataset_name = dataset_name(workspace)
        self._workspace = workspace
        self._woken = threading.Event()
        self._ended = threading.Event()
        self._watcher = threading.Thread(target=self._watch, daemon=True)

    def __enter__(self) -> Self:
        self._load_queues()
        self._watcher.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._ended.set()
        self.wake()
        self._watcher.join()
        self.mirror.collect(self.who)

    def wake(self) -> None:
        self._woken.set()

    def first_queue(self) -> Queue:
        waiting = (queue for queue, count in self.mirror.open_cases().items() if count)
        return next(waiting, Queue.DECIDED)

    def decide(
        self, ids: Sequence[str], action: Action, who: str, label: str | None = None
    ) -> list[Decision]:
        """On these samples. A relabel without a label accepts each one's prediction."""
        self.mirror.collect(who)
        requests = [_request(sample, action, label) for sample in self._samples(ids)]
        with log_lock(self._workspace):
            return self._record(Curated.load(self._workspace).decide(requests, who))

    def confirm_boxes(self, ids: Sequence[str], who: str) -> list[Decision]:
        self.mirror.collect(who)
        samples = self._samples(ids)
        if other := next((sample for sample in samples if not sample.is_frame), None):
            raise PestlineError(f"'{other.key}' is not in the queue of frames")
        with log_lock(self._workspace):
            curated = Curated.load(self._workspace)
            requests = [r for s in samples for r in s.box_requests(Action.CONFIRM_BOXES, curated)]
            return self._record(curated.decide(requests, who))

    def undo(self, ids: Sequence[str], who: str) -> list[Decision]:
        """The latest decision on each of these samples or, given none, this curator's last."""
        self.mirror.collect(who)
        photos = [sample.photo for sample in self._samples(ids)] if ids else []
        with log_lock(self._workspace):
            curated = Curated.load(self._workspace)
            return self._record(curated.undo(photos, who) if photos else curated.undo_last(who))

    def find_similar(self, ids: Sequence[str]) -> None:
        """Fills the `Similar` view with the look-alikes of the first of these samples."""
        photo = self._samples(ids[:1])[0].photo
        predictions = read_predictions(self._workspace)
        curated = Curated.load(self._workspace)
        if predictions is None or (tiles := similar(photo, curated, predictions)).empty:
            raise PestlineError("no model has looked at this photo yet")
        with self._publishing():
            dataset = open_dataset(self._workspace)
            replace_tiles(self._workspace, dataset, {Queue.SIMILAR: tiles}, [Queue.SIMILAR])
        self.mirror.show_log()

    def _samples(self, ids: Sequence[str]) -> list[Sample]:
        if not ids:
            raise PestlineError("select some photos first, by the box at the top left of each")
        samples = self.mirror.find(ids)
        if len(samples) < len(set(ids)):
            raise PestlineError("this page is out of date; reload it")
        return samples

    def _record(self, decisions: list[Decision]) -> list[Decision]:
        record(self._workspace, decisions)
        self.mirror.show_log()
        return decisions

    def _load_queues(self) -> None:
        """Unless they are loaded already, as by another open review."""
        workspace = self._workspace
        with self._publishing():
            dataset = open_dataset(workspace)
            stamp = nightly.inputs_stamp(workspace)
            if dataset.info.get("inputs") != stamp or not workspace.review_photos.exists():
                curated, predictions = Curated.load(workspace), read_predictions(workspace)
                queues = build_queues(curated, predictions, read_proposals(workspace))
                publish(workspace, dataset, curated, queues, predictions)
                dataset.info["inputs"] = stamp
                dataset.save()
            self.mirror.show_log()

    def _publishing(self) -> FileLock:
        return file_lock(self._workspace, "queues")

    def _watch(self) -> None:
        """Follows edits in FiftyOne, decisions made elsewhere, and each night's new queues."""
        decisions = self._workspace.decisions
        refreshed, logged = None, None
        while not self._ended.is_set():
            pause = _SECONDS_BETWEEN_LOOKS
            try:
                self.mirror.collect(self.who)
                if (stamp := nightly.last_refresh(self._workspace)) != refreshed:
                    self._load_queues()
                    refreshed = stamp
                if (changed := decisions.exists() and decisions.stat().st_mtime_ns) != logged:
                    self.mirror.show_log()
                    logged = changed
            except Exception as error:  # noqa: BLE001 - The next look may succeed.
                log.warning("review: the queues could not be updated; trying again soon. %s", error)
                pause = _SECONDS_AFTER_FAILURE
            self._woken.wait(pause)
            self._woken.clear()


def _request(sample: Sample, action: Action, label: str | None) -> Request:
    if action == Action.CONFIRM:
        label = sample.label
    elif action == Action.RELABEL and not label:
        if not (label := sample.prediction):
            raise PestlineError(f"'{sample.key}' shows no prediction to accept")
    elif action in (Action.NOT_A_COPY, Action.RESTORE):
        # Either tile of a pair speaks of the dropped photo.
        sample = sample._replace(photo=sample.subject)
    return sample.request(action, label)
