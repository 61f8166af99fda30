"""Small manifests and predictions, written out by hand."""

import numpy as np
import pandas as pd

from pipeline.dataset.decisions import Decision
from pipeline.dataset.manifest import MANIFEST, read_manifest
from pipeline.dataset.predictions import Predictions
from pipeline.dataset.taxonomy import Taxonomy
from pipeline.formats import parquet
from quality.review.curated import Curated
from quality.review.desk import Desk
from quality.review.inventory import Inventory
from quality.review.opinions import Opinions

CLASSES = ["moth", "beetle", "hopper"]


def photo(id_, label="moth", status="included", split="train", **columns):
    return {
        "source": "uploads",
        "key": f"{id_}.jpg",
        "id": id_,
        "status": status,
        "group": columns.get("copy_of", id_),
        "label": label,
        "given_label": label,
        "split": split if status == "included" else None,
        "original_width": 400,
        "original_height": 300,
    } | columns


def manifest_of(rows):
    return read_manifest(parquet.to_bytes(rows, MANIFEST))


def curated_of(rows, log=(), taxonomy=()):
    return Curated(Inventory(manifest_of(rows), Taxonomy(taxonomy)), log)


def desk_of(rows, predictions=None, log=(), taxonomy=()):
    curated = curated_of(rows, log, taxonomy)
    return Desk(curated, Opinions(curated, predictions or Predictions.empty()), {})


def decided(id_, action, label=None, **fields):
    return Decision(**{"id": id_, "action": action, "label": label, "who": "first"} | fields)


def predictions_of(said, unknown=(), embeddings=None, classes=CLASSES):
    """`said` has, by id, the predicted class and its confidence. The others share the rest."""
    probabilities = np.array(
        [
            [sure if name == predicted else (1 - sure) / (len(classes) - 1) for name in classes]
            for predicted, sure in said.values()
        ]
    ).reshape(-1, len(classes))
    if embeddings is None:
        embeddings = probabilities + np.random.default_rng(0).normal(0, 0.01, probabilities.shape)
    embeddings = embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True)
    photos = pd.DataFrame({"id": pd.Series(list(said), dtype="str"), "split": None, "label": None})
    photos["unknown"] = photos.id.isin(unknown)
    photos["sure"] = ~photos.unknown & (probabilities.max(axis=1) >= 0.9)
    return Predictions.of(photos, classes, probabilities, embeddings)
