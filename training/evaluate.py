"""The `evaluate` stage: the candidate on the test split, beside the baseline and the current model.

Nothing here decides anything, so looking at these scores never turns test into validation.
"""

import numpy as np
import pandas as pd
from pydantic import RootModel

from pipeline.dataset.evaluation import Evaluation, ModelScores, UnknownShare, UnknownShares
from pipeline.dataset.frames import awaits_classes
from pipeline.dataset.manifest import Status
from pipeline.dataset.predictions import Predictions
from pipeline.formats.json_file import NOTHING, rounded
from pipeline.progress import log
from pipeline.workspace.outputs import verify_output
from pipeline.workspace.paths import Workspace
from training.data.photos import in_split, to_learn_from, validated_photos
from training.field.classifier import is_sure
from training.registry.record import ModelRecord
from training.scoring import plots, scores
from training.scoring.baseline import Baseline
from training.scoring.inference import guess, milliseconds_a_photo, predict
from training.scoring.scores import Guesses
from training.weights import load_model


def run(workspace: Workspace) -> None:
    if awaits_classes(workspace):
        _write_nothing(workspace)
        return
    photos = validated_photos(workspace)
    train, val = to_learn_from(photos)
    test = in_split(photos, "test")
    record, model = ModelRecord.read(workspace.candidate), load_model(workspace.candidate)

    baseline = Baseline(workspace, model, photos)
    unseen = photos.index.difference(train.index)
    answers = predict(workspace, model, photos.loc[unseen])
    probabilities = np.empty((len(photos), len(model.classes)), "float32")
    probabilities[unseen] = answers.probabilities
    probabilities[train.index] = baseline.out_of_fold(train)
    photos["unknown"] = photos.index.isin(unseen[answers.unknown.numpy()])
    sure_from = model.head.sure_from.cpu().numpy()
    photos["sure"] = is_sure(probabilities, photos.unknown.to_numpy(), sure_from)

    marked = Guesses(model.classes, probabilities[test.index]).marked(photos.loc[test.index])
    regression = Guesses(model.classes, baseline.regression(train, val, test))
    evaluation = Evaluation(
        photos=len(test),
        groups=test.group.nunique(),
        parameters=record.parameters,
        unknown=_unknown(photos, model.classes),
        sure=scores.sure_share(marked),
        sure_by_class={name: scores.sure_share(own) for name, own in marked.groupby("predicted")},
        candidate=scores.of_model(marked, record.id),
        baseline=scores.of_model(regression.marked(test)),
        current=_current(workspace, test),
    )
    metrics = evaluation.candidate.scores.values() | {
        "sure_share": float(marked.sure.mean()),
        "ms_per_image": milliseconds_a_photo(model, test.place.iloc[0].load()),
    }
    metrics |= _comparisons(evaluation)

    predictions = Predictions.of(photos, model.classes, probabilities, baseline.embeddings())
    workspace.write(workspace.predictions, predictions.to_bytes())
    for name, png in _plots(marked, record).items():
        workspace.write(workspace.plots / f"{name}.png", png)
    workspace.write(workspace.evaluation, rounded(evaluation))
    workspace.write(workspace.metrics, rounded(RootModel(metrics)))
    log.info(
        "evaluate: top-1 %s on %s test photos; the baseline gets %s",
        evaluation.candidate.scores.top1,
        f"{len(test):,}",
        f"{metrics['baseline_top1']:.1%}",
    )


def _comparisons(evaluation: Evaluation) -> dict[str, float]:
    others = {
        "baseline": evaluation.baseline,
        "current": evaluation.current,
        "held_out": evaluation.candidate.held_out,
    }
    return {f"{name}_top1": one.scores.top1.value for name, one in others.items() if one}


def _write_nothing(workspace: Workspace) -> None:
    workspace.plots.mkdir(parents=True, exist_ok=True)
    workspace.write(workspace.predictions, Predictions.empty().to_bytes())
    for report in (workspace.evaluation, workspace.metrics):
        workspace.write(report, NOTHING)


def _current(workspace: Workspace, test: pd.DataFrame) -> ModelScores | None:
    verify_output(workspace, workspace.current)
    record = ModelRecord.in_folder(workspace.current)
    if record is None:
        return None
    marked = guess(workspace, load_model(workspace.current), test).marked(test)
    return scores.of_model(marked, record.id)


def _unknown(photos: pd.DataFrame, classes: list[str]) -> UnknownShares:
    def among(chosen: pd.Series) -> UnknownShare:
        unknown = photos.unknown[chosen]
        return UnknownShare(photos=len(unknown), share=unknown.mean() if len(unknown) else None)

    waiting = (photos.status == Status.WAITING) & ~photos.label.isin(classes)
    return UnknownShares(test=among(photos.split == "test"), waiting=among(waiting))


def _plots(marked: pd.DataFrame, record: ModelRecord) -> dict[str, bytes]:
    classes = scores.by_class(marked).sort_values("recall", kind="stable")
    return {
        "confusion": plots.confusion(marked),
        "classes": plots.bars(classes[["precision", "recall"]], "Each class on the test split"),
        "calibration": plots.reliability(scores.calibration(marked)),
        "loss": plots.losses(record.history),
    }
