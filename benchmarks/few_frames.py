"""A finder from ten boxed frames, scored on all the test frames of their data set."""

import json
import shutil
from collections.abc import Iterator
from pathlib import Path

from benchmarks.figures import Figure
from benchmarks.finder import marked, scores
from benchmarks.measuring import measure, new_workspace
from pipeline.workspace.paths import Workspace
from training.field.finder import TrainedFinder
from training.files import FIELD_FINDER
from training.finder.frames import validated_frames

_FRAMES = 10


def run(data: Path, scratch: Path) -> Iterator[Figure]:
    cards, few = data / "frames/cards", scratch / "few"
    (annotations,) = (cards / "train").glob("*.json")
    coco = json.loads(annotations.read_bytes())
    coco["images"] = coco["images"][:: len(coco["images"]) // _FRAMES][:_FRAMES]
    ids = {image["id"] for image in coco["images"]}
    coco["annotations"] = [box for box in coco["annotations"] if box["image_id"] in ids]
    shutil.copytree(cards / "test", few / "test", copy_function=shutil.copyfile)
    (few / "train").mkdir()
    (few / "train" / annotations.name).write_text(json.dumps(coco))
    for image in coco["images"]:
        shutil.copyfile(cards / "train" / image["file_name"], few / "train" / image["file_name"])

    workspace = Workspace(new_workspace(scratch / "workspace", "--frames", few))
    measure(workspace.root, "pestline", "run")
    finder = TrainedFinder(workspace.finder / FIELD_FINDER)
    found, _ = marked(finder.find, validated_frames(workspace).test)
    yield Figure(f"`cards`, from {_FRAMES} boxed frames", scores(found, finder.threshold))
