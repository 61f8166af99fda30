"""The frames of a manifest, and their boxes."""

import json
from collections.abc import Iterable

import pandas as pd

from pipeline.dataset.manifest import Status, included, one_row_a_photo, read_manifest
from pipeline.photos.boxes import Box
from pipeline.workspace.paths import Workspace


def boxes_as_text(boxes: Iterable[Box]) -> str:
    return json.dumps(list(boxes), ensure_ascii=False, separators=(",", ":"))


def boxes_in(text: str) -> list[Box]:
    return [Box(*box) for box in json.loads(text)]


def has_frames(workspace: Workspace) -> bool:
    """In the last data set that passed the gate."""
    passed = workspace.passed_manifest
    return passed.exists() and (read_manifest(passed, ["status"]).status == Status.FRAME).any()


def awaits_classes(workspace: Workspace) -> bool:
    """A network that has frames counts insects, though it has no two classes to tell apart."""
    if not has_frames(workspace):
        return False
    return (
        included(read_manifest(workspace.passed_manifest, ["status", "label"])).label.nunique() < 2
    )


def boxed_photos(manifest: pd.DataFrame) -> pd.DataFrame:
    """By id, those whose `boxes` count, with these as a list.

    A copy may hold the boxes of a kept photo, and then has that one's `status` and `split`.
    """
    photos = one_row_a_photo(manifest)
    boxed = photos.dropna(subset="boxes").sort_index()
    kept = photos.loc[boxed.copy_of.fillna(boxed.index.to_series())].set_axis(boxed.index)
    boxes = [boxes_in(text) for text in boxed.boxes]
    return boxed.assign(
        boxes=pd.Series(boxes, boxed.index, "object"), status=kept.status, split=kept.split
    )


def boxed_frames(manifest: pd.DataFrame) -> pd.DataFrame:
    """The `boxed_photos` that a finder learns from, or is scored on."""
    boxed = boxed_photos(manifest)
    return boxed[boxed.status == Status.FRAME]
