"""Every path in a workspace, named once."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pipeline.errors import PestlineError

WORKSPACE_VARIABLE = "PESTLINE_WORKSPACE"
TEMPLATE = Path(__file__).parent / "template"


class _Below:
    """A path below the root of the workspace that it is read from."""

    def __init__(self, relative: str) -> None:
        self.relative = relative

    def __get__(self, workspace: Workspace, owner: type) -> Path:
        return workspace.root / self.relative


@dataclass(frozen=True)
class Workspace:
    root: Path

    # Tracked by git.
    stages = _Below("dvc.yaml")
    stage_lock = _Below("dvc.lock")
    params = _Below("params.yaml")
    versions = _Below("versions.yaml")
    taxonomy = _Below("taxonomy.csv")
    devices = _Below("devices.csv")
    git_ignore = _Below(".gitignore")
    dvc_ignore = _Below(".dvcignore")
    dvc_config = _Below(".dvc/config")
    curation = _Below("curation")
    decisions = _Below("curation/decisions.jsonl")
    accepted = _Below("curation/accepted.json")
    erased = _Below("curation/erased.json")
    rollback = _Below("curation/rollback.json")
    finder_rollback = _Below("curation/finder-rollback.json")
    metrics = _Below("reports/metrics.json")
    finder_metrics = _Below("reports/finder-metrics.json")
    finder_promotion = _Below("reports/finder-promotion.json")

    # Stage outputs, tracked by DVC.
    store = _Below("data/store")
    links = _Below("data/links")
    manifest = _Below("data/dataset/manifest.parquet")
    gate = _Below("data/gate")
    gate_result = _Below("data/gate/result.json")
    passed_manifest = _Below("data/gate/passed.parquet")
    sightings = _Below("data/sightings")
    survey_state = _Below("data/sightings/state.json")
    candidate = _Below("models/candidate")
    current = _Below("models/current")
    finder_candidate = _Below("models/finder-candidate")
    finder = _Below("models/finder")
    predictions = _Below("reports/predictions.parquet")
    evaluation = _Below("reports/evaluation.json")
    plots = _Below("reports/plots")
    promotion = _Below("reports/promotion.json")

    dvc_cache = _Below(".dvc/cache")  # Unless DVC's settings move it.

    # Untracked: deleting these costs time, never data.
    data_docs = _Below("reports/data-docs")
    data_docs_result = _Below("reports/data-docs/result.json")  # The one that they show.
    run_reports = _Below("reports/runs")
    latest_report = _Below("reports/index.html")
    latest_counts = _Below("reports/counts.csv")
    comparison = _Below("reports/compare")
    folder_scores = _Below("reports/scores")
    explanations = _Below("reports/explain")
    private = _Below(".pestline")
    cache = _Below(".pestline/cache")
    features = _Below(".pestline/cache/features-1")
    checked_backbones = _Below(".pestline/cache/checked-backbones")
    assembled = _Below(".pestline/cache/assembled.json")
    needed_objects = _Below(".pestline/cache/needed-objects.json")
    checkpoints = _Below(".pestline/checkpoints")
    journals = _Below(".pestline/journals")
    locks = _Below(".pestline/locks")
    staging = _Below(".pestline/staging")
    stage_lock_backup = _Below(".pestline/dvc.lock.before")
    run_record = _Below(".pestline/run.json")
    resurvey = _Below(".pestline/resurvey.json")
    sent_alerts = _Below(".pestline/sent-alerts.json")
    erasure = _Below(".pestline/erasure.json")
    restoring = _Below(".pestline/restoring")
    review = _Below(".pestline/review")
    review_database = _Below(".pestline/review/mongodb")
    review_marker = _Below(".pestline/review/opened")
    review_photos = _Below(".pestline/review/photos")  # Only in names: no picture is unpacked.
    review_frames = _Below(".pestline/review/frames")
    proposals = _Below(".pestline/review/proposals.json")
    queue_sizes = _Below(".pestline/review/queues.json")
    queue_stamp = _Below(".pestline/review/queues.stamp")
    airflow_home = _Below(".pestline/airflow")

    @classmethod
    def here(cls) -> Self | None:
        """The one that the user has named, or else any that holds the current folder."""
        if not (named := os.environ.get(WORKSPACE_VARIABLE)):
            above = map(cls, (Path.cwd(), *Path.cwd().parents))
            return next((one for one in above if one._exists()), None)
        return cls.at(named, f"--workspace or {WORKSPACE_VARIABLE}")

    @classmethod
    def at(cls, folder: str | os.PathLike[str], named_by: str = "the path") -> Self:
        if not (workspace := cls(Path(folder).expanduser().resolve()))._exists():
            raise PestlineError(f"{workspace.root} is no workspace: correct {named_by}.")
        return workspace

    def _exists(self) -> bool:
        return self.stages.is_file() and self.versions.is_file()

    @classmethod
    def find(cls) -> Self:
        if workspace := cls.here():
            return workspace
        raise PestlineError(
            f"{Path.cwd()} is not in a workspace: "
            "change to one, name one with --workspace, or make one with `pestline init DIR`."
        )

    @property
    def is_source_checkout(self) -> bool:
        return (self.root / "pipeline/workspace/template").is_dir()

    @property
    def data(self) -> list[Path]:
        """The outputs that speak of files and photos, in the order of their stages."""
        return [self.store, self.links, self.manifest, self.gate, self.sightings]

    def review_frame(self, id_: str) -> Path:
        return self.review_frames / f"{id_}.jpg"

    def relative(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A temporary folder on the workspace's own disk, so that renaming out of it is atomic."""
        self.staging.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.staging) as folder:
            yield Path(folder)

    def write(self, path: Path, data: bytes) -> None:
        """Replace `path` whole or not at all, whenever the process or the machine stops."""
        with self.scratch() as folder:
            staged = folder / path.name
            with staged.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            path.parent.mkdir(parents=True, exist_ok=True)
            staged.replace(path)
