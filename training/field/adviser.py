"""What a service answers with: the workspace's model and advice, as they are at each request."""

import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from pydantic import Field

from pipeline.dataset.frames import has_frames
from pipeline.dataset.taxonomy import Taxonomy
from pipeline.errors import PestlineError
from pipeline.photos.decode import decode
from pipeline.progress import log
from pipeline.releases.history import releases
from pipeline.workspace.paths import Workspace
from training.field.classifier import FieldModel, Prediction
from training.field.insects import Insects, current_finder, current_model, insects_in, load_finder
from training.files import FIELD_FINDER, FIELD_MODEL


class NoModelError(PestlineError):
    """A network of traps may count for months before any class is ready."""


class Answer(Prediction):
    model: str = Field(description="The model's version: the id in its card and `model.json`.")
    release: str | None = Field(description="Its tag, such as `model-v3`. Null until it has one.")
    advice: str | None = Field(description="From taxonomy.csv. Null if `unknown`, or if none.")


class Watched[Loaded]:
    """A file, loaded again when it changes. Until a new one has loaded, the old one serves."""

    def __init__(self, path: Path | None, load: Callable[[], Loaded]) -> None:
        self._path = path
        self._load = load
        self._loading = threading.Lock()
        self._stamp = self._read_stamp()
        self._value = load()

    def get(self) -> Loaded:
        stamp = self._read_stamp()
        if self._path and stamp != self._stamp and self._loading.acquire(blocking=False):
            try:
                self._stamp = stamp
                self._value = self._load()
                log.info("Loaded %s again.", self._path.name)
            except (PestlineError, OSError) as error:
                log.warning("Going on with the last %s: %s", self._path.name, error)
            finally:
                self._loading.release()
        return self._value

    def _read_stamp(self) -> tuple[int, int, int] | None:
        with suppress(OSError):
            if stat := self._path and self._path.stat():
                return stat.st_ino, stat.st_size, stat.st_ctime_ns
        return None


class Adviser:
    def __init__(
        self, workspace: Workspace | None, model: Path | None = None, finder: Path | None = None
    ) -> None:
        """A file that is named takes the place of the workspace's own."""
        self.model: Watched[FieldModel | None] = Watched(
            model, lambda: FieldModel(model) if model else None
        )
        self.finder = Watched(finder, lambda: load_finder(finder))
        self._taxonomy = Watched(None, lambda: Taxonomy(()))
        self._tags: Watched[dict[str | None, str]] = Watched(None, dict)
        if workspace is None:
            return
        if not model:
            self.model = Watched(workspace.current / FIELD_MODEL, lambda: _model(workspace))
        if not finder:
            self.finder = Watched(
                workspace.finder / FIELD_FINDER, lambda: load_finder(current_finder(workspace))
            )
        self._taxonomy = Watched(workspace.taxonomy, lambda: Taxonomy.load(workspace.taxonomy))
        self._tags = Watched(workspace.root / ".git/refs/tags", lambda: _tags_by_id(workspace))

    def detect(self, frame: bytes) -> Insects:
        finder, model, taxonomy = self.finder.get(), self.model.get(), self._taxonomy.get()
        return insects_in(decode(frame).image, finder, model, taxonomy)

    def answer(self, photo: bytes) -> Answer:
        if not (model := self.model.get()):
            raise NoModelError("No model has been promoted yet, so only /detect answers.")
        taxonomy = self._taxonomy.get()
        prediction = model.predict(photo, taxonomy)
        # Advice for the nearest class could do harm if the insect is another.
        advice = "" if prediction.unknown else taxonomy.taxon(prediction.label).advice
        release = self._tags.get().get(model.id)
        return Answer(
            **prediction.model_dump(), model=model.id, release=release, advice=advice or None
        )


def _model(workspace: Workspace) -> FieldModel | None:
    is_optional = has_frames(workspace) and not current_model(workspace)
    return None if is_optional else FieldModel(workspace.current / FIELD_MODEL)


def _tags_by_id(workspace: Workspace) -> dict[str | None, str]:
    return {release.model: release.tag for release in releases(workspace, "model")}
