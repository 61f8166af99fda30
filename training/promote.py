"""The `promote` stage: `models/current`, and `reports/promotion.json`, which says why."""

import json
import shutil
from pathlib import Path

from pipeline.dataset.evaluation import Evaluation
from pipeline.dataset.frames import awaits_classes
from pipeline.dataset.manifest import manifest_hash
from pipeline.dataset.model_summary import RECORD
from pipeline.dataset.promotion import Promotion
from pipeline.dataset.taxonomy import Taxonomy
from pipeline.errors import PestlineError
from pipeline.formats.json_file import NOTHING
from pipeline.progress import log
from pipeline.releases.changes import data_release_of
from pipeline.releases.history import releases
from pipeline.releases.lines import MODEL
from pipeline.workspace.outputs import OutputWriter
from pipeline.workspace.paths import Workspace
from training.data.photos import to_learn_from, validated_photos
from training.files import BEST, CARD, HEAD, backbone_file, is_named_by_content
from training.registry.best import BestAnswers
from training.registry.card import model_card
from training.registry.contest import judge, stays_best
from training.registry.record import ModelRecord
from training.registry.rollback import Rollback, fetch_model


def run(workspace: Workspace) -> None:
    output = OutputWriter(workspace, workspace.current)
    rollback, current = Rollback.load(workspace, MODEL), ModelRecord.in_folder(workspace.current)
    with workspace.scratch() as scratch:
        if rollback.release:
            if current is None or current.id != rollback.model:
                output.remove(BEST)  # The release may be from before there was one.
                _install(output, fetch_model(workspace, rollback.release, scratch))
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
            promotion = _contest(workspace, current, rollback.overruled, scratch)
            if promotion.promoted:
                _install(output, scratch)
    _remove_leftovers(output)
    workspace.write(workspace.promotion, promotion.to_bytes())
    log.info("promote: %s", promotion)


def _contest(
    workspace: Workspace, current: ModelRecord | None, overruled: str | None, folder: Path
) -> Promotion:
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
    best = BestAnswers.of(record.id, val, guesses)
    if current:
        theirs = guess(workspace, load_model(workspace.current), val)
        before = BestAnswers.find(workspace.current / BEST) or BestAnswers.of(
            current.id, val, theirs
        )
        rival = before.today(_name(workspace, before.model), val, Taxonomy.load(workspace.taxonomy))
        promotion = judge(val, guesses, theirs, rival)
        if promotion.promoted:
            best = before if stays_best(rival, val, guesses) else best
        elif overruled == record.id:  # Later ones are then held against this one.
            promotion.promoted = promotion.is_overruled = True
            promotion.reason = f"A person overruled this refusal: {promotion.reason}"
        else:
            promotion.reason += " To promote it all the same, run `pestline promote`."
            return promotion

    record.manifest = manifest_hash(workspace.manifest)
    release = data_release_of(workspace, workspace.manifest)
    record.data_release = release.tag if release else None
    record.metrics = json.loads(workspace.metrics.read_bytes())
    for name in (HEAD, backbone_file(record.backbone)):
        shutil.copyfile(workspace.candidate / name, folder / name)
    record.export = export(workspace, model, record.id, val, guesses, folder)
    (folder / CARD).write_bytes(model_card(record, model.design, evaluation, photos).encode())
    (folder / BEST).write_bytes(best.to_bytes())
    (folder / RECORD).write_bytes(record.to_bytes())
    return promotion


def _name(workspace: Workspace, model: str) -> str:
    tags = (release.tag for release in releases(workspace, MODEL.kind) if release.model == model)
    return next(tags, f"the model {model}")


def _evaluation_of(workspace: Workspace, candidate: ModelRecord) -> Evaluation:
    """Or the card would carry another model's scores."""
    evaluation = Evaluation.find(workspace.evaluation)
    if evaluation is None or evaluation.candidate.id != candidate.id:
        raise PestlineError("The candidate has not been evaluated: run `pestline run`.")
    return evaluation


def _install(output: OutputWriter, folder: Path) -> None:
    """A kill leaves a usable model: weights that are named by content come before what needs them.

    The record comes last. Until it is written, the next run finds this work still to do.
    """
    names = sorted(path.name for path in folder.iterdir())
    for name in sorted(names, key=lambda name: (not is_named_by_content(name), name == RECORD)):
        if not (is_named_by_content(name) and (output.folder / name).exists()):
            output.write(name, (folder / name).read_bytes())


def _remove_leftovers(output: OutputWriter) -> None:
    own = ModelRecord.read(output.folder).files()
    for path in list(output.folder.glob("[!.]*")):
        if path.name not in own:
            output.remove(path.name)
