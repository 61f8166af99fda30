"""One open review: the desk that all its pages share, and the thread that keeps it up to date."""

import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Self

from pymongo.errors import PyMongoError

from pipeline.dataset.decisions import Decision, log_lock, read_decisions, record
from pipeline.errors import PestlineError
from pipeline.progress import log
from pipeline.workspace.paths import Workspace
from quality.review import nightly
from quality.review.app import mirror
from quality.review.app.dataset import forget_plot, offer_editor, open_dataset
from quality.review.app.documents import SampleDocuments, sample_id
from quality.review.app.edits import collect_edits
from quality.review.desk import Desk
from quality.review.pictures import Pictures

_SECONDS_BETWEEN_LOOKS = 1
_SECONDS_AFTER_FAILURE = 60


class Session(AbstractContextManager["Session"]):
    def __init__(self, workspace: Workspace, documents: SampleDocuments, who: str) -> None:
        self.workspace = workspace
        self.documents = documents
        self.who = who
        self.editors: dict[str, str] = {}  # By sample, who last saved it in FiftyOne's editor.
        self._photos: dict[str, str] = {}  # By sample.
        self._classes: list[str] | None = None
        self._woken = threading.Event()
        self._ended = threading.Event()
        self._watcher = threading.Thread(target=self._watch, daemon=True)
        with log_lock(workspace):
            self.dataset = open_dataset(workspace)
        workspace.write(workspace.review_marker, b"")
        self._load()

    def __enter__(self) -> Self:
        self._watcher.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._ended.set()
        self.wake()
        self._watcher.join()
        collect_edits(self.workspace, self.documents, self.who, self.editors)

    def wake(self) -> None:
        self._woken.set()

    def photos(self, samples: Iterable[str]) -> list[str]:
        try:
            return [self._photos[sample] for sample in samples]
        except KeyError:
            raise PestlineError("a photo has left the data set; reload this page") from None

    @contextmanager
    def turn(self) -> Iterator[Desk]:
        """The desk with every decision made anywhere so far, which nobody else can add to."""
        with log_lock(self.workspace):
            self.catch_up()
            yield self.desk

    def catch_up(self) -> None:
        with log_lock(self.workspace):
            self._follow_log()
            who, curated = self.who, self.desk.curated
            if edited := collect_edits(self.workspace, self.documents, who, self.editors, curated):
                self._follow_log(edited)

    def record(self, decisions: Sequence[Decision]) -> None:
        """Within a turn."""
        record(self.workspace, decisions)
        with suppress(PyMongoError):  # They are saved all the same, and the next look shows them.
            self._follow_log()

    def _load(self) -> None:
        """What the last night left. The slow part comes first, while curators can still decide."""
        workspace, night = self.workspace, self._night()
        desk = Desk.load(workspace)
        pictures = Pictures(workspace, desk.curated.inventory)
        _ = desk.queues, pictures.places
        with log_lock(workspace):
            collect_edits(workspace, self.documents, self.who, self.editors)
            self._logged = _version(workspace.decisions)
            if (decisions := read_decisions(workspace)) != desk.curated.log:
                desk = desk.after(decisions)
            self.pictures = pictures
            forget_plot(self.dataset)
            self._show(desk, None)
        self._loaded = night

    def _follow_log(self, edited: Sequence[str] = ()) -> None:
        logged = _version(self.workspace.decisions)
        if logged == self._logged and not edited:
            return
        before, desk = self.desk, self.desk.after(read_decisions(self.workspace))
        old, new = before.curated.log, desk.curated.log
        if new[: len(old)] == old:
            touched = [*edited, *(decision.id for decision in new[len(old) :])]
            touched += before.hidden.symmetric_difference(desk.hidden).tolist()
            self._show(
                desk, before.curated.with_copies(touched) + desk.curated.with_copies(touched)
            )
        else:  # It was edited, as by a merge.
            self._show(desk, None)
        self._logged = logged

    def _show(self, desk: Desk, photos: Sequence[str] | None) -> None:
        self._photos |= {sample_id(one): one for one in photos or desk.photos.index.tolist()}
        mirror.show(self.workspace, self.documents, desk, photos)
        self.desk, self.shown_at = desk, time.time()
        if desk.curated.classes != self._classes:
            self._classes = desk.curated.classes
            offer_editor(self.dataset, self._classes)

    def _night(self) -> tuple[str, object]:
        return nightly.last_refresh(self.workspace), _version(self.workspace.taxonomy)

    def _watch(self) -> None:
        """Follows edits in FiftyOne, decisions made elsewhere, the taxonomy and each night."""
        while not self._ended.is_set():
            pause = _SECONDS_BETWEEN_LOOKS
            try:
                self.catch_up()
                if self._night() != self._loaded:
                    self._load()
            except Exception as error:  # noqa: BLE001 - The next look may succeed.
                log.warning("review: the queues could not be updated; trying again soon. %s", error)
                pause = _SECONDS_AFTER_FAILURE
            self._woken.wait(pause)
            self._woken.clear()


def _version(path: Path) -> object:
    return path.exists() and (path.stat().st_mtime_ns, path.stat().st_size)
