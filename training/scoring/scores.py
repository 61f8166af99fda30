"""Scores of predictions, with intervals from a bootstrap over groups. It needs no torch."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from pipeline.dataset.evaluation import Calibration, HeldOut, ModelScores, Score, Scores, SureShare
from pipeline.dataset.manifest import HELD_OUT, has_flag
from pipeline.dataset.taxonomy import Taxonomy, class_key

_RESAMPLES = 1000
_BINS = 10


@dataclass(frozen=True)
class Guesses:
    """A model's probabilities (photos × classes), with the names of its classes."""

    classes: list[str]
    probabilities: np.ndarray

    def in_todays_names(self, taxonomy: Taxonomy, labels: list[str]) -> Self:
        """Follows classes that were renamed, respelt or merged since the model was trained."""
        names = todays_names(self.classes, taxonomy, labels)
        merged = pd.DataFrame(self.probabilities.T).groupby(np.array(names, dtype=object)).sum()
        return type(self)(merged.index.tolist(), merged.to_numpy().T)

    @property
    def answers(self) -> np.ndarray:
        """The likeliest class of each photo."""
        return np.array(self.classes, dtype=object)[self.probabilities.argmax(axis=1)]

    def among(self, classes: list[str]) -> Self:
        columns = pd.Index(self.classes).get_indexer(pd.Index(classes))
        return type(self)(classes, self.probabilities[:, columns])

    def marked(self, photos: pd.DataFrame) -> pd.DataFrame:
        """`photos`, with `predicted`, `confidence`, `right` and `in_top5`."""
        top5 = np.array(self.classes, dtype=object)[np.argsort(-self.probabilities, axis=1)[:, :5]]
        hits = top5 == photos.label.to_numpy(dtype=object)[:, None]
        return photos.assign(
            predicted=top5[:, 0],
            confidence=self.probabilities.max(axis=1),
            right=hits[:, 0],
            in_top5=hits.any(axis=1),
        )


def todays_names(classes: list[str], taxonomy: Taxonomy, labels: Iterable[str]) -> list[str]:
    spelling = {class_key(label): label for label in labels}
    names = [taxonomy.taxon(name).name for name in classes]
    return [spelling.get(class_key(name), name) for name in names]


def resamples(groups: pd.Series) -> Iterator[np.ndarray]:
    """How often each photo is drawn. Relatives are no independent evidence, so they go together."""
    numbers, names = pd.factorize(groups)
    random = np.random.default_rng(0)
    for _ in range(_RESAMPLES):
        yield np.bincount(random.integers(len(names), size=len(names)), minlength=len(names))[
            numbers
        ]


def of_model(marked: pd.DataFrame, id_: str | None = None) -> ModelScores:
    return ModelScores(
        id=id_,
        scores=overall(marked),
        calibration=calibration(marked),
        by_class=by_class(marked).to_dict("index"),
        by_source=_by_column(marked, "source").to_dict("index"),
        by_device=_by_column(marked, "device").to_dict("index"),
        held_out=_held_out(marked),
    )


def _held_out(marked: pd.DataFrame) -> HeldOut | None:
    is_held_out = has_flag(marked, HELD_OUT)
    own, others = marked[is_held_out], marked[~is_held_out]
    if own.empty:
        return None
    return HeldOut(
        photos=len(own), scores=overall(own), others=overall(others) if len(others) else None
    )


def sure_share(marked: pd.DataFrame) -> SureShare:
    """`marked` also says of which photos the model is `sure`."""
    right = marked.right[marked.sure]
    return SureShare(
        photos=len(marked), share=marked.sure.mean(), right=right.mean() if len(right) else None
    )


def overall(marked: pd.DataFrame) -> Scores:
    tally = _Tally(marked)
    drawn = pd.DataFrame([tally.overall(counts) for counts in resamples(marked.group)])
    low, high = drawn.quantile(0.025), drawn.quantile(0.975)
    values = tally.overall(np.ones(len(marked)))
    return Scores(**{n: Score(value=v, low=low[n], high=high[n]) for n, v in values.items()})


def by_class(marked: pd.DataFrame) -> pd.DataFrame:
    """`photos`, `precision`, `recall` and `f1` of each class that has photos."""
    tally = _Tally(marked)
    table = pd.DataFrame(tally.by_class(np.ones(len(marked))), index=tally.classes)
    return table[table.photos > 0].astype({"photos": "int64"})


def _by_column(marked: pd.DataFrame, column: str) -> pd.DataFrame:
    return marked.groupby(column).agg(
        photos=("right", "size"), top1=("right", "mean"), top5=("in_top5", "mean")
    )


def calibration(marked: pd.DataFrame) -> Calibration:
    """Confidence against accuracy in ten bins. Their mean gap is the calibration error."""
    bins = marked.groupby((marked.confidence * _BINS).astype(int).clip(upper=_BINS - 1)).agg(
        photos=("right", "size"), confidence=("confidence", "mean"), top1=("right", "mean")
    )
    error = np.average((bins.confidence - bins.top1).abs(), weights=bins.photos)
    return Calibration(error=error, bins=bins.to_dict("records"))


class _Tally:
    """Scores in which each photo counts a given number of times."""

    def __init__(self, marked: pd.DataFrame) -> None:
        numbers, self.classes = pd.factorize(pd.concat([marked.label, marked.predicted]), sort=True)
        self._true, self._predicted = np.split(numbers, 2)
        self._right, self._in_top5 = marked.right.to_numpy(), marked.in_top5.to_numpy()

    def by_class(self, counts: np.ndarray) -> dict[str, np.ndarray]:
        photos = np.bincount(self._true, counts, len(self.classes))
        called = np.bincount(self._predicted, counts, len(self.classes))
        right = np.bincount(self._true, counts * self._right, len(self.classes))
        return {
            "photos": photos,
            "precision": right / called.clip(min=1),
            "recall": right / photos.clip(min=1),
            "f1": 2 * right / (photos + called).clip(min=1),
        }

    def overall(self, counts: np.ndarray) -> dict[str, float]:
        classes = self.by_class(counts)
        present = classes.pop("photos") > 0
        return {
            "top1": float(counts @ self._right / counts.sum()),
            "top5": float(counts @ self._in_top5 / counts.sum()),
        } | {f"macro_{name}": float(values[present].mean()) for name, values in classes.items()}
