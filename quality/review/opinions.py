"""What the model says of each photo, and the orders that follow from it. They last for a night."""

from functools import cached_property
from importlib.util import find_spec

import numpy as np
import pandas as pd

from pipeline.dataset.manifest import Status
from pipeline.dataset.predictions import Predictions
from pipeline.workspace.paths import Workspace
from quality.review import ranking
from quality.review.curated import Curated

_COLUMNS = ["predicted", "confidence", "unknown", "sure"]
_VARIED_PHOTOS = 500


def read_predictions(workspace: Workspace) -> Predictions:
    """Empty before the first model."""
    path = workspace.predictions
    return Predictions.read(path) if path.exists() else Predictions.empty()


class Opinions:
    """`predictions` may be older than the manifest, whose labels count."""

    def __init__(self, curated: Curated, predictions: Predictions) -> None:
        # Ranked as if nothing were decided, so that an undoing puts a photo back in its place.
        self._undecided = Curated(curated.inventory, curated.log, all_undone=True)
        self._predictions = predictions
        self._names = {name: curated.class_name(name) for name in predictions.classes}
        self._rows = pd.Index(predictions.rows.id)

    @cached_property
    def table(self) -> pd.DataFrame:
        """By photo or sighting. `doubt` and `worth` are places in the two ranked queues."""
        said = self._predictions.rows[_COLUMNS].set_axis(self._rows)
        said = said.assign(predicted=said.predicted.map(self._names).astype("str"))
        photos = self._undecided.photos[["label", "status", "split", "group"]].join(
            said, how="inner"
        )
        said = said.assign(doubt=_places(self._doubted(photos)), worth=_places(self._worth(photos)))
        if len(sightings := self._undecided.inventory.sightings):
            said = pd.concat([said, sightings.rename(columns={"likeliest": "predicted"})[_COLUMNS]])
        said = said[~said.index.duplicated()]
        return said.assign(unknown=said.unknown.eq(True), sure=said.sure.eq(True))

    def top5(self, photo: str) -> list[tuple[str, float]]:
        if photo not in self._rows:
            return [(row.predicted, row.confidence) for row in self.table.loc[[photo]].itertuples()]
        row = self._predictions.rows.iloc[self._rows.get_loc(photo)]
        return list(
            zip(map(self._names.__getitem__, row.top5), row.top5_confidence.tolist(), strict=True)
        )

    @cached_property
    def embeddings(self) -> pd.DataFrame:
        return pd.DataFrame(self._vectors(self._rows, "embedding"), self._rows)

    def _doubted(self, photos: pd.DataFrame) -> pd.Index:
        is_train = (photos.status == Status.INCLUDED) & (photos.split == "train")
        train = photos[is_train & photos.label.isin(self._predictions.classes)]
        if train.empty or not find_spec("cleanlab"):
            return train.index[:0]
        doubted = ranking.likely_wrong(
            pd.Index(self._predictions.classes).get_indexer(train.label),
            self._vectors(train.index, "probabilities"),
            self._vectors(train.index, "embedding"),
            pd.factorize(train.group)[0],
        )
        return train.index[doubted]

    def _worth(self, photos: pd.DataFrame) -> pd.Index:
        """One of each group first, the known and the unknown each varied among themselves."""
        unlabelled = photos[photos.status == Status.UNLABELLED].sort_values(
            "confidence", kind="stable"
        )
        order: list[str] = []
        for _, own in unlabelled.drop_duplicates("group").groupby("unknown"):
            confidence, points = own.confidence.to_numpy(), self._vectors(own.index, "embedding")
            order += own.index[
                ranking.uncertain_and_diverse(confidence, points, _VARIED_PHOTOS)
            ].tolist()
        return pd.Index([*order, *unlabelled.index], dtype="str").unique()

    def _vectors(self, photos: pd.Index, column: str) -> np.ndarray:
        rows = self._predictions.rows[column].iloc[self._rows.get_indexer(photos)]
        return np.array(rows.tolist(), dtype="float32")


def _places(order: pd.Index) -> pd.Series:
    return pd.Series(range(len(order)), order, "float64")
