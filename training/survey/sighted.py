"""What the workers have sighted in frames: the boxes as tables, and their crops on disk."""

import pickle
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from pipeline.photos.boxes import Box, crop_id
from pipeline.photos.stored import StoredPhoto
from pipeline.sightings.revision import Role
from pipeline.sightings.tables import EDGES
from training.survey.jobs import Sighted

STORED = ["photo", *EDGES, "score", "is_faint", "look", "track"]
COLUMNS = [*STORED, "role", "slot", "label", "is_marked", "is_decided"]


def as_boxes(
    photo: str, sighted: Sighted, marked: Sequence[Box], decided: Sequence[Box], role: Role
) -> pd.DataFrame:
    """As `pipeline.sightings.revision` takes them. A box's `slot` is its place in `sighted`."""
    crops = {crop_id(photo, box) for box in decided}
    found = len(sighted.edges) - len(marked)
    columns = {
        "photo": photo,
        **dict(zip(EDGES, sighted.edges.T, strict=True)),
        "score": sighted.scores,
        "is_faint": np.array([crop is None for crop in sighted.crops], bool),
        "look": np.array([bytes(look) for look in sighted.looks], object),
        "role": role,
        "slot": np.arange(len(sighted.edges)),
        "label": pd.array([box.label for box in marked] + [None] * found, "str"),
        "is_marked": np.isnan(sighted.scores),
        "is_decided": np.array(
            [crop_id(photo, box) in crops for box in marked] + [0] * found, bool
        ),
    }
    return pd.DataFrame(columns)


class CropFolder:
    """They wait there until tracking has told which few are needed: a night's can be gigabytes."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def put(self, photo: str, crops: list[StoredPhoto | None]) -> None:
        (self._folder / photo).write_bytes(pickle.dumps(crops))

    def of(self, boxes: pd.DataFrame) -> pd.Series:
        found: dict[object, StoredPhoto] = {}
        for photo, slots in boxes.slot.astype(int).groupby(boxes.photo):
            crops = pickle.loads((self._folder / str(photo)).read_bytes())
            found |= {at: crops[slot] for at, slot in slots.items()}
        return pd.Series(found, boxes.index, "object")
