"""The `promote` stage: `models/current`, and `reports/promotion.json`, which says why."""

import json
import shutil
from pathlib import Path
from typing import Any

from pipeline.errors import PestlineError
from pipeline.manifest import manifest_hash
from pipeline.memory import Memory
from pipeline.progress import log
from pipeline.versions.history import data_release_of
from pipeline.workspace import Workspace
from training.card import model_card
from training.photos import to_learn_from, validated_photos
from training.record import CARD, HEAD, RECORD, Record, backbone_file
from training.rollback import Rollback, fetch_model
from training.verdict import Verdict, judge


def run(workspace: Workspace) -> None:
    memory = Memory(workspace, workspace.current)
    rollback, current = Rollback.load(workspace), Record.find(workspace.current)
    with workspace.scratch() as scratch:
        if rollback.release:
            if current is None or current.id != rollback.model:
                _install(memory, fetch_model(workspace, rollback.release, scratch))
            verdict = Verdict(
                promoted=False,
                reason=f"A rollback holds {rollback.release} as the current model, "
                "until `pestline rollback --lift`.",
            )
        elif current and current.id == Record.read(workspace.candidate).id:
            verdict = Verdict(promoted=False, reason="The candidate is already the current model.")
        else:
            verdict = _contest(workspace, current is not None, scratch)
            if verdict.promoted:
                _install(memory, scratch)
    _remove_leftovers(memory)
    report = {"format": 1, "rollback": rollback.release} | verdict.model_dump()
    workspace.write(workspace.promotion, f"{json.dumps(report, indent=1)}\n".encode())
    log.info("promote: %s. %s", "promoted" if verdict.promoted else "not promoted", verdict.reason)


def _contest(workspace: Workspace, has_current: bool, folder: Path) -> Verdict:
    """If the candidate wins, `folder` gets all that `models/current` is to hold."""
    from training.export import export
    from training.inference import guess
    from training.weights import load_model

    photos = validated_photos(workspace)
    _, val = to_learn_from(photos)
    record, model = Record.read(workspace.candidate), load_model(workspace.candidate)
    evaluation = _evaluation_of(workspace, record)
    guesses = guess(workspace, model, val)
    verdict = Verdict(promoted=True, reason="It is the first model.")
    if has_current:
        verdict = judge(val, guesses, guess(workspace, load_model(workspace.current), val))
    if not verdict.promoted:
        return verdict

    record.manifest = manifest_hash(workspace.manifest)
    release = data_release_of(workspace, record.manifest)
    record.data_release = release.tag if release else None
    record.metrics = json.loads(workspace.metrics.read_bytes())
    record.export = export(model, record.id, val, guesses, folder)
    for name in (HEAD, backbone_file(record.backbone)):
        shutil.copyfile(workspace.candidate / name, folder / name)
    (folder / CARD).write_bytes(model_card(record, evaluation, photos).encode())
    (folder / RECORD).write_bytes(record.to_bytes())
    return verdict


def _evaluation_of(workspace: Workspace, candidate: Record) -> dict[str, Any]:
    """Or the card would carry another model's scores."""
    path = workspace.evaluation
    evaluation = json.loads(path.read_bytes()) if path.exists() else {}
    if evaluation.get("candidate", {}).get("id") != candidate.id:
        raise PestlineError("The candidate has not been evaluated: run `pestline run`.")
    return evaluation


def _install(memory: Memory, folder: Path) -> None:
    """A kill leaves a usable model: each ONNX file stands alone, and a head follows its backbone.

    The record comes last. Until it is written, the next run finds this work still to do.
    """
    last = {HEAD: 1, RECORD: 2}
    for path in sorted(folder.iterdir(), key=lambda path: (last.get(path.name, 0), path.name)):
        memory.write(path.name, path.read_bytes())


def _remove_leftovers(memory: Memory) -> None:
    own = Record.read(memory.folder).files()
    for path in list(memory.folder.glob("[!.]*")):
        if path.name not in own:
            memory.remove(path.name)
