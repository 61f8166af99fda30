"""The `train` stage: `models/candidate`, from the training and validation photos."""

import hashlib
import shutil
from pathlib import Path

import pandas as pd

from pipeline.dataset.frames import awaits_classes
from pipeline.dataset.model_summary import RECORD
from pipeline.progress import log
from pipeline.workspace.paths import Workspace
from pipeline.workspace.stage_versions import stage_version
from training.data.photos import to_learn_from, validated_photos
from training.params import TrainParams
from training.preflight import pinned
from training.registry.record import ModelRecord


def run(workspace: Workspace) -> None:
    if awaits_classes(workspace):
        workspace.candidate.mkdir(parents=True, exist_ok=True)
        return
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

    record = ModelRecord.read(folder)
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
    from training.data.feature_files import forget_features
    from training.fitting.checkpoint import Checkpoint, Fitting
    from training.fitting.steps import fit_model
    from training.weights import to_files

    params = pinned(workspace, params)
    fitting = Fitting(workspace, params, train, val, folder)
    model = fit_model(fitting)
    record = ModelRecord(
        id=folder.name,
        classes=model.classes,
        params=params.model_dump(),
        backbone=model.backbone.fingerprint(),
        backbone_licence=model.backbone.licence,
        parameters=model.parameter_count(),
        train_photos=len(train),
        val_photos=len(val),
        sure_from=dict(zip(model.classes, model.head.sure_from.tolist(), strict=True)),
        history=Checkpoint.load(fitting).history,
    )
    for name, data in (to_files(model) | {RECORD: record.to_bytes()}).items():
        workspace.write(folder / name, data)
    fitting.checkpoint.unlink()
    forget_features(workspace)
