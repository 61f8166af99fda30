"""The current finder and model, and the workers that run them."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice

import pandas as pd

from pipeline.dataset.model_summary import RECORD, ModelSummary
from pipeline.photos.stored import StoredPhoto
from pipeline.progress import progress
from pipeline.sightings.tables import NAME
from pipeline.workers import WorkerDiedError, Workers
from pipeline.workspace.paths import Workspace
from training.field.insects import current_finder, current_model, load_finder
from training.field.onnx_file import OnnxFile
from training.survey import jobs

_FRAMES_A_JOB, _INSECTS_A_JOB = 4, 32  # At most. Enough to outweigh sending the ONNX file.


class Surveyor:
    def __init__(self, workspace: Workspace, workers: Workers) -> None:
        self._workspace = workspace
        self._workers = workers

    @cached_property
    def finder_id(self) -> str:
        return load_finder(self._finder).id

    def sight(
        self, frames: Iterable[jobs.FrameToSurvey], total: int
    ) -> Iterator[tuple[str, jobs.Sighted]]:
        work = ((self._finder, some) for some in self._shared(frames, total, _FRAMES_A_JOB))
        with progress("survey frames", total) as advance:
            for sighted in self._workers.map(jobs.sight, work, rescue=self._one_by_one):
                advance(len(sighted))
                yield from sighted.items()

    def name(self, tracks: pd.Index, pictures: Iterable[list[StoredPhoto]]) -> pd.DataFrame:
        """The `NAME` of each track, from its pictures. With no model, none has a label."""
        if tracks.empty or self._model is None:
            return pd.DataFrame({"sure": False, "unknown": False}, tracks, NAME)
        work = ((self._model, some) for some in self._shared(pictures, len(tracks), _INSECTS_A_JOB))
        names: list[jobs.Name] = []
        with progress("name insects", len(tracks)) as advance:
            for some in self._workers.map(jobs.name, work):
                advance(len(some))
                names += some
        record = ModelSummary.find(self._workspace.current / RECORD)
        return pd.DataFrame(names, tracks).assign(labelled_by=record.id if record else "model")

    @cached_property
    def _finder(self) -> OnnxFile | None:
        path = current_finder(self._workspace)
        return OnnxFile.at(path, "finder") if path else None

    @cached_property
    def _model(self) -> OnnxFile | None:
        path = current_model(self._workspace)
        return OnnxFile.at(path) if path else None

    def _one_by_one(self, job: jobs.FramesJob) -> dict[str, jobs.Sighted]:
        """A frame that kills its worker must not keep all others from being counted."""
        finder, frames = job
        sighted: dict[str, jobs.Sighted] = {}
        for frame in frames:
            with suppress(WorkerDiedError):
                sighted |= self._workers.alone(jobs.sight, (finder, [frame]))
        return sighted

    def _shared[Item](self, items: Iterable[Item], total: int, most: int) -> Iterator[list[Item]]:
        """In jobs that are small enough for each worker to get some."""
        size, left = min(most, 1 + total // (2 * self._workers.count)), iter(items)
        return iter(lambda: list(islice(left, size)), [])
