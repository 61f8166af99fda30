"""The `promote` stage: `models/current`, and `reports/promotion.json`, which says why."""

import json
import shutil
from pathlib import Path

from pipeline.dataset.evaluation import Evaluation
from pipeline.dataset.frames import awaits_classes
from pipeline.dataset.manifest import manifest_hash
from pipeline.dataset.model_summary import RECORD
from pipeline.dataset.promotion import Promotion
from pipeline.errors import PestlineError
from pipeline.formats.json_file import NOTHING
from pipeline.progress import log
from pipeline.releases.history import data_release_of
from pipeline.releases.lines import MODEL
from pipeline.workspace.outputs import OutputWriter
from pipeline.workspace.paths import Workspace
from training.data.photos import to_learn_from, validated_photos
from training.files import CARD, HEAD, backbone_file
from training.registry.card import model_card
from training.registry.contest import judge
from training.registry.record import ModelRecord
from training.registry.rollback import Rollback, fetch_model


def run(workspace: Workspace) -> None:
    output = OutputWriter(workspace, workspace.current)
    rollback, current = Rollback.load(workspace, MODEL), ModelRecord.in_folder(workspace.current)
    with workspace.scratch() as scratch:
        if rollback.release:
            if current is None or current.id != rollback.model:
                _install(output, fetch_model(workspace, MODEL, rollback.release, scratch))
            promotion = rollback.holding(MODEL)
        elif awaits_classes(workspace):
            output.folder.mkdir(parents=True, exist_ok=True)
            workspace.write(workspace.promotion, NOTHING)
            return
        elif current and current.id == ModelRecord.read(workspace.candidate).id:
            promotion = Promotion(
                promoted=False, reason="The candidate is already the current model."
            )
        else:
            promotion = _contest(workspace, current is not None, scratch)
            if promotion.promoted:
                _install(output, scratch)
    _remove_leftovers(output)
    workspace.write(workspace.promotion, promotion.to_bytes())
    log.info("promote: %s", promotion)


def _contest(workspace: Workspace, has_current: bool, folder: Path) -> Promotion:
    """If the candidate wins, `folder` gets all that `models/current` is to hold."""
    from training.registry.onnx import export
    from training.scoring.inference import guess
    from training.weights import load_model

    photos = validated_photos(workspace)
    _, val = to_learn_from(photos)
    record, model = ModelRecord.read(workspace.candidate), load_model(workspace.candidate)
    evaluation = _evaluation_of(workspace, record)
    guesses = guess(workspace, model, val)
    promotion = Promotion(promoted=True, reason="It is the first model.")
    if has_current:
        promotion = judge(val, guesses, guess(workspace, load_model(workspace.current), val))
    if not promotion.promoted:
        return promotion

    record.manifest = manifest_hash(workspace.manifest)
    release = data_release_of(workspace, record.manifest)
    record.data_release = release.tag if release else None
    record.metrics = json.loads(workspace.metrics.read_bytes())
    record.export = export(model, record.id, val, guesses, folder)
    for name in (HEAD, backbone_file(record.backbone)):
        shutil.copyfile(workspace.candidate / name, folder / name)
    (folder / CARD).write_bytes(model_card(record, model.design, evaluation, photos).encode())
    (folder / RECORD).write_bytes(record.to_bytes())
    return promotion


def _evaluation_of(workspace: Workspace, candidate: ModelRecord) -> Evaluation:
    """Or the card would carry another model's scores."""
    evaluation = Evaluation.find(workspace.evaluation)
    if evaluation is None or evaluation.candidate.id != candidate.id:
        raise PestlineError("The candidate has not been evaluated: run `pestline run`.")
    return evaluation


def _install(output: OutputWriter, folder: Path) -> None:
    """A kill leaves a usable model: each ONNX file stands alone, and a head follows its backbone.

    The record comes last. Until it is written, the next run finds this work still to do.
    """
    last = {HEAD: 1, RECORD: 2}
    for path in sorted(folder.iterdir(), key=lambda path: (last.get(path.name, 0), path.name)):
        output.write(path.name, path.read_bytes())


def _remove_leftovers(output: OutputWriter) -> None:
    own = ModelRecord.read(output.folder).files()
    for path in list(output.folder.glob("[!.]*")):
        if path.name not in own:
            output.remove(path.name)
