"""A release's boxed frames at full size, with a COCO file in the folder of each split."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from pipeline.dataset.frames import boxed_photos
from pipeline.dataset.manifest import Status
from pipeline.errors import PestlineError
from pipeline.photos.boxes import UNIDENTIFIED, Box
from pipeline.releases.export.staging import copy_photos, staged_as
from pipeline.store.index import Store
from pipeline.workspace.paths import Workspace

ANNOTATIONS = "_annotations.coco.json"  # The name that most training tools look for.


def export_coco(workspace: Workspace, manifest: pd.DataFrame, name: str, folder: Path) -> int:
    """Returns the number of frames."""
    frames = boxed_photos(manifest)
    frames = frames[frames.status.isin([Status.FRAME, Status.INCLUDED])]
    if frames.empty:
        raise PestlineError(f"{name} has no boxes: upload annotations, or draw some in the review.")
    places = Store(workspace.store).locate_originals(frames.index)
    labels = sorted({box.label or UNIDENTIFIED for boxes in frames.boxes for box in boxes})
    categories = {label: number for number, label in enumerate(labels, 1)}
    with staged_as(folder) as staged:
        copy_photos(places, (frames.split + "/" + frames.index + ".jpg").tolist(), staged)
        for split, own in frames.groupby("split"):
            document = _document(f"Insects, {name}, {split}", own, categories)
            (staged / str(split) / ANNOTATIONS).write_bytes(json.dumps(document).encode())
    return len(frames)


def _document(title: str, frames: pd.DataFrame, categories: Mapping[str, int]) -> dict[str, Any]:
    licences = {name: number for number, name in enumerate(sorted(set(frames.licence)), 1)}
    images = [
        {
            "id": number,
            "file_name": f"{frame.Index}.jpg",
            "width": int(frame.original_width),
            "height": int(frame.original_height),
            "license": licences[frame.licence],
            "date_captured": None if pd.isna(frame.taken) else frame.taken.isoformat(),
            "extra": {"source": frame.source, "key": frame.key, "group": frame.group},
        }
        for number, frame in enumerate(frames.itertuples(), 1)
    ]
    boxes = ((image, box) for image, own in enumerate(frames.boxes, 1) for box in own)
    return {
        "info": {"description": title},
        "licenses": [{"id": number, "name": name} for name, number in licences.items()],
        "categories": [{"id": number, "name": name} for name, number in categories.items()],
        "images": images,
        "annotations": [
            {"id": number, "image_id": image, **_annotation(box, categories)}
            for number, (image, box) in enumerate(boxes, 1)
        ],
    }


def _annotation(box: Box, categories: Mapping[str, int]) -> dict[str, Any]:
    width, height = round(box.right - box.left, 3), round(box.bottom - box.top, 3)
    return {
        "category_id": categories[box.label or UNIDENTIFIED],
        "bbox": [box.left, box.top, width, height],
        "area": round(width * height, 3),
        "iscrowd": 0,
    }
