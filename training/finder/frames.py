"""The boxed frames that the finder's stages work on."""

import hashlib
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from pipeline.dataset.frames import boxed_frames
from pipeline.dataset.manifest import SPLITS, validated
from pipeline.photos.boxes import as_edges
from pipeline.store.index import Store
from pipeline.store.places import PhotoPlace
from pipeline.workspace.paths import Workspace

_MOST_SCORED = 100  # Frames of a split. More would cost minutes, and settle little.


class Frame(NamedTuple):
    id: str
    group: str
    edges: np.ndarray
    place: PhotoPlace  # Of its original.
    brightness: float = 0

    @property
    def stamp(self) -> str:
        """Changes with its boxes, but not with their labels, which a finder does not learn."""
        return hashlib.sha256(self.id.encode() + self.edges.tobytes()).hexdigest()[:16]


class Frames(NamedTuple):
    train: list[Frame]
    val: list[Frame]
    test: list[Frame]


def validated_frames(workspace: Workspace) -> Frames:
    """In the order of their ids, which is at random."""
    rows = boxed_frames(validated(workspace))
    store = Store(workspace.store)
    places = store.locate_originals(rows.index) if len(rows) else []
    splits: dict[str, list[Frame]] = {split: [] for split in SPLITS}
    for row, place in zip(rows.itertuples(), places, strict=True):
        edges, brightness = as_edges(row.boxes), store.originals.brightness[row.Index]
        splits[row.split].append(Frame(row.Index, row.group, edges, place, brightness))
    return Frames(splits["train"], splits["val"][:_MOST_SCORED], splits["test"][:_MOST_SCORED])


def stamp_of(frames: Iterable[Frame], *more: str) -> str:
    stamps = [*more, *(frame.stamp for frame in frames)]
    return hashlib.sha256(" ".join(stamps).encode()).hexdigest()[:12]
