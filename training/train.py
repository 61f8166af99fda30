"""The `train` stage: `models/candidate`, from the training and validation photos."""

import hashlib
import shutil
from pathlib import Path

import pandas as pd

from pipeline.progress import log
from pipeline.versions.formats import stage_version
from pipeline.workspace import Workspace
from training.params import TrainParams
from training.photos import to_learn_from, validated_photos
from training.record import RECORD, Record


def run(workspace: Workspace) -> None:
    params = TrainParams.load(workspace)
    train, val = to_learn_from(validated_photos(workspace))
    # DVC wipes the candidate whenever any row of the manifest changes. The work is kept here, so
    # that a killed training resumes, and a finished one is not repeated.
    folder = workspace.checkpoints / model_id(params, train, val)
    with workspace.scratch() as discarded:  # Renamed first, so that no kill leaves half of one.
        for stale in set(workspace.checkpoints.glob("*")) - {folder}:
            stale.rename(discarded / stale.name)
    reused = (folder / RECORD).exists()
    if not reused:
        _train(workspace, params, train, val, folder)
    with workspace.scratch() as scratch:
        shutil.copytree(folder, scratch / "candidate", ignore=shutil.ignore_patterns("*.pt"))
        shutil.rmtree(workspace.candidate, ignore_errors=True)
        workspace.candidate.parent.mkdir(exist_ok=True)
        (scratch / "candidate").rename(workspace.candidate)

    record = Record.read(folder)
    outcome = "unchanged, so not trained again" if reused else f"{len(record.history) - 1} epochs"
    log.info("train: %s photos of %d classes, %s", f"{len(train):,}", len(record.classes), outcome)


def model_id(params: TrainParams, train: pd.DataFrame, val: pd.DataFrame) -> str:
    """A hash of all that a model is made from."""
    tables = [photos[["id", "checksum", "label"]].to_csv(index=False) for photos in (train, val)]
    inputs = "\n".join([str(stage_version("train")), params.model_dump_json(), *tables])
    return hashlib.sha256(inputs.encode()).hexdigest()[:12]


def _train(
    workspace: Workspace, params: TrainParams, train: pd.DataFrame, val: pd.DataFrame, folder: Path
) -> None:
    from training.features import forget_features
    from training.job import Checkpoint, Job
    from training.learn import learn
    from training.weights import to_files

    job = Job(workspace, params, train, val, folder)
    model = learn(job)
    record = Record(
        id=folder.name,
        classes=model.classes,
        params=params.model_dump(),
        backbone=model.backbone.fingerprint(),
        backbone_licence=model.backbone.licence,
        parameters=model.parameter_count(),
        train_photos=len(train),
        val_photos=len(val),
        history=Checkpoint.load(job).history,
    )
    for name, data in (to_files(model) | {RECORD: record.to_bytes()}).items():
        workspace.write(folder / name, data)
    job.checkpoint.unlink()
    forget_features(workspace)
