"""The `evaluate` stage: the candidate on the test split, beside the baseline and the current model.

Nothing here decides anything, so looking at these scores never turns test into validation.
"""

import json
from typing import Any

import numpy as np
import pandas as pd

from pipeline.manifest import Status
from pipeline.memory import Memory
from pipeline.predictions import Predictions
from pipeline.progress import log
from pipeline.workspace import Workspace
from training import plots, scores
from training.inference import guess, milliseconds_a_photo, predict
from training.photos import in_split, to_learn_from, validated_photos
from training.probe import Probe
from training.record import Record
from training.scores import Guesses
from training.weights import load_model


def run(workspace: Workspace) -> None:
    photos = validated_photos(workspace)
    train, val = to_learn_from(photos)
    test = in_split(photos, "test")
    record, model = Record.read(workspace.candidate), load_model(workspace.candidate)

    probe = Probe(workspace, model, photos)
    unseen = photos.index.difference(train.index)
    answers = predict(workspace, model, photos.loc[unseen])
    probabilities = np.empty((len(photos), len(model.classes)), "float32")
    probabilities[unseen] = answers.probabilities
    probabilities[train.index] = probe.out_of_fold(train)
    photos["unknown"] = photos.index.isin(unseen[answers.unknown.numpy()])

    marked = Guesses(model.classes, probabilities[test.index]).marked(test)
    models = {
        "candidate": {"id": record.id} | _scores(marked),
        "baseline": _scores(Guesses(model.classes, probe.baseline(train, val, test)).marked(test)),
        "current": _current(workspace, test),
    }
    metrics = {name: score["value"] for name, score in models["candidate"]["scores"].items()} | {
        "baseline_top1": models["baseline"]["scores"]["top1"]["value"],
        "ms_per_image": milliseconds_a_photo(model, test.place.iloc[0].load()),
    }
    evaluation = {
        "format": 1,
        "photos": len(test),
        "groups": test.group.nunique(),
        "parameters": record.parameters,
        "unknown": _unknown(photos, model.classes),
    }

    predictions = Predictions.of(
        photos, model.classes, probabilities, photos.unknown.to_numpy(), probe.embeddings()
    )
    workspace.write(workspace.predictions, predictions.to_bytes())
    for name, png in _plots(marked, record).items():
        workspace.write(workspace.plots / f"{name}.png", png)
    workspace.write(workspace.evaluation, _json(evaluation | models))
    workspace.write(workspace.metrics, _json(metrics))
    top1 = models["candidate"]["scores"]["top1"]
    log.info(
        "evaluate: top-1 %s on %s test photos; the baseline gets %s",
        f"{top1['value']:.1%} ({top1['low']:.1%} to {top1['high']:.1%})",
        f"{len(test):,}",
        f"{metrics['baseline_top1']:.1%}",
    )


def _scores(marked: pd.DataFrame) -> dict[str, Any]:
    return {
        "scores": scores.overall(marked),
        "calibration": scores.calibration(marked),
        "by_class": scores.by_class(marked).to_dict("index"),
        "by_source": scores.by_column(marked, "source").to_dict("index"),
        "by_device": scores.by_column(marked, "device").to_dict("index"),
    }


def _current(workspace: Workspace, test: pd.DataFrame) -> Any:
    Memory(workspace, workspace.current)
    record = Record.find(workspace.current)
    if record is None:
        return None
    marked = guess(workspace, load_model(workspace.current), test).marked(test)
    return {"id": record.id} | _scores(marked)


def _unknown(photos: pd.DataFrame, classes: list[str]) -> dict[str, Any]:
    """How often photos are called unknown. Waiting classes are real ones that were left out."""
    waiting = (photos.status == Status.WAITING) & ~photos.label.isin(classes)
    parts = {"test": photos.unknown[photos.split == "test"], "waiting": photos.unknown[waiting]}
    return {
        name: {"photos": len(part), "share": part.mean() if len(part) else None}
        for name, part in parts.items()
    }


def _plots(marked: pd.DataFrame, record: Record) -> dict[str, bytes]:
    classes = scores.by_class(marked).sort_values("recall", kind="stable")
    return {
        "confusion": plots.confusion(marked),
        "classes": plots.bars(classes[["precision", "recall"]], "Each class on the test split"),
        "calibration": plots.reliability(scores.calibration(marked)),
        "loss": plots.losses(record.history),
    }


def _json(document: dict[str, Any]) -> bytes:
    """Rounded, so that git's history shows only changes that mean something."""
    rounded = json.loads(json.dumps(document), parse_float=lambda text: round(float(text), 4))
    return f"{json.dumps(rounded, indent=1, ensure_ascii=False)}\n".encode()
