"""`reports/predictions.parquet`: what the candidate model makes of each photo."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.formats import parquet

_CLASSES = b"pestline.classes"

# A row for each photo that is included, waiting, unlabelled or in conflict. For a photo that the
# model was trained on, the prediction comes from a model that saw nothing of its group.
PREDICTIONS = parquet.schema(
    2,
    id=pa.string(),
    split=pa.string(),  # Null unless the photo is included.
    label=pa.string(),
    predicted=pa.string(),
    confidence=pa.float32(),
    unknown=pa.bool_(),  # Unlike every class that the model knows, whatever it predicts.
    top5=pa.list_(pa.string()),
    top5_confidence=pa.list_(pa.float32()),
    label_confidence=pa.float32(),  # Null without a label, or with one that the model lacks.
    probabilities=pa.list_(pa.float16()),  # In the order of `Predictions.classes`.
    embedding=pa.list_(pa.float16()),  # Of length 1, so that a dot product is a similarity.
    sure=pa.bool_(),  # Since format 2.
)


@dataclass(frozen=True)
class Predictions:
    classes: list[str]
    rows: pd.DataFrame

    @classmethod
    def of(
        cls,
        photos: pd.DataFrame,
        classes: Sequence[str],
        probabilities: np.ndarray,
        embeddings: np.ndarray,
    ) -> Self:
        """`photos` has `id`, `split`, `label`, `unknown` and `sure`. The arrays match it."""
        names = np.array(classes, dtype=object)
        best = np.argsort(-probabilities, axis=1, kind="stable")[:, :5]
        confidences = np.take_along_axis(probabilities, best, axis=1).astype("float32")
        given = pd.Index(classes).get_indexer(photos.label)
        of_given = probabilities[np.arange(len(photos)), given]
        rows = photos[["id", "split", "label", "unknown", "sure"]].assign(
            predicted=names[best[:, 0]],
            confidence=confidences[:, 0],
            top5=list(names[best]),
            top5_confidence=list(confidences),
            label_confidence=np.where(given >= 0, of_given, np.nan).astype("float32"),
            probabilities=list(probabilities.astype("float16")),
            embedding=list(embeddings.astype("float16")),
        )
        return cls(list(classes), rows.reset_index(drop=True))

    @classmethod
    def empty(cls) -> Self:
        """What a release from before the first model holds."""
        return cls([], parquet.read([], PREDICTIONS))

    @classmethod
    def read(cls, path: Path) -> Self:
        rows = parquet.read([path], PREDICTIONS)
        return cls(json.loads(pq.read_schema(path).metadata[_CLASSES]), rows)

    def to_bytes(self) -> bytes:
        metadata = PREDICTIONS.metadata | {_CLASSES: json.dumps(self.classes)}
        return parquet.to_bytes(self.rows, PREDICTIONS.with_metadata(metadata))

    def matrix(self, column: str) -> np.ndarray:
        """`probabilities` or `embedding`, with a row for each photo."""
        return np.stack(self.rows[column].tolist()).astype("float32")
