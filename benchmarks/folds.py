"""Five-fold cross-validation by group, over a workspace's included photos.

Photos whose id begins with 0 to 3 are never scored: the presets' values were chosen on them.
Inside a fold, whatever else is chosen is chosen on an eighth of its groups.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedGroupKFold

from pipeline.workspace.paths import Workspace
from training.data.photos import to_learn_from, validated_photos
from training.field.classifier import is_sure
from training.fitting.checkpoint import Fitting
from training.fitting.steps import fit_model
from training.model.fpnt import Fpnt
from training.params import TrainParams
from training.scoring import scores
from training.scoring.baseline import Baseline
from training.scoring.inference import predict
from training.scoring.scores import Guesses


def cross_validate(workspace: Workspace, params: TrainParams) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The model's marked guesses, and logistic regression's on the same frozen features."""
    own, baseline = [], []
    for photos, test in _folds(workspace):
        model = _learn(workspace, params, photos)
        probabilities, _, unknown = (part.numpy() for part in predict(workspace, model, test))
        sure = is_sure(probabilities, unknown, model.head.sure_from.cpu().numpy())
        own.append(Guesses(model.classes, probabilities).marked(test).assign(sure=sure))
        regression = Baseline(workspace, model, photos).regression(*to_learn_from(photos), test)
        baseline.append(Guesses(model.classes, regression).marked(test))
    return pd.concat(own), pd.concat(baseline)


def leave_classes_out(workspace: Workspace, params: TrainParams) -> pd.Series:
    """Each fold trains without another fifth of the classes."""
    rows = []
    for number, (photos, test) in enumerate(_folds(workspace)):
        left_out = sorted(photos.label.unique())[number::5]
        model = _learn(workspace, params, photos[~photos.label.isin(left_out)])
        answers, new = predict(workspace, model, test), test.label.isin(left_out).to_numpy()
        unknown = answers.unknown.numpy()
        area = roc_auc_score(~new, answers.familiarity)
        rows.append({"new": unknown[new].mean(), "known": unknown[~new].mean(), "auroc": area})
    return pd.DataFrame(rows).mean()


def top1(marked: pd.DataFrame) -> str:
    return str(scores.overall(marked).top1)


def _folds(workspace: Workspace) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    """The photos with each fold's splits, and the photos that it scores."""
    photos = validated_photos(workspace).dropna(subset="split")
    for rest, test in _split(photos, 5):
        split = np.full(len(photos), "train")
        split[test] = "test"
        split[rest[next(_split(photos.iloc[rest], 8))[1]]] = "val"
        fold = photos.assign(split=split)
        yield fold, fold[(fold.split == "test") & (fold.id >= "4")]


def _split(photos: pd.DataFrame, folds: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    splitter = StratifiedGroupKFold(folds, shuffle=True, random_state=0)
    return splitter.split(photos, photos.label, photos.group)


def _learn(workspace: Workspace, params: TrainParams, photos: pd.DataFrame) -> Fpnt:
    with workspace.scratch() as folder:
        return fit_model(Fitting(workspace, params, *to_learn_from(photos), folder))
