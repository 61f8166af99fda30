"""How often a workspace's `model.onnx` calls photos unknown: its own pests, and what is none."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import skimage.data
from PIL import Image

from benchmarks.figures import Figure
from pipeline.photos.boxes import Box, cut
from pipeline.photos.decode import decode
from pipeline.workspace.paths import Workspace
from training.data.photos import in_split, validated_photos
from training.field import pixels
from training.field.classifier import FieldModel
from training.files import FIELD_MODEL

_NO_INSECT = ["drone/*", "formats/*/Portrait_1.jpg", "formats/pillow/[fe]*", "formats/*/arrow.heic"]
_CROPS_A_CARD = 5


def unknown(workspace: Workspace, data: Path) -> Iterator[Figure]:
    model = FieldModel(workspace.current / FIELD_MODEL)
    samples = Path(skimage.data.__file__).parent
    files = [path for pattern in _NO_INSECT for path in data.glob(pattern)]
    files += [*samples.glob("*.png"), *samples.glob("*.jpg")]
    test = in_split(validated_photos(workspace), "test")
    cases: list[tuple[str, Iterable[Image.Image], float, float]] = [
        ("test photos", (place.load().content() for place in test.place), 0, 0.06),
        ("photos with no insect", (decode(path.read_bytes()).image for path in files), 0.97, 1),
        ("insects from sticky cards", _largest_on_cards(data), 0.5, 1),
    ]
    for name, images, least, most in cases:
        flags = [model.run(pixels.square(image, model.size))[1] for image in images]
        share = float(np.mean(flags))
        work, target = f"`unknown`, of {len(flags)} {name}", f"{least:.0%} to {most:.0%}"
        yield Figure(work, f"{share:.1%}", target=target, met=least <= share <= most)


def _largest_on_cards(data: Path) -> Iterator[Image.Image]:
    folder = data / "frames/cards/test"
    coco = json.loads((folder / "_annotations.coco.json").read_bytes())
    boxes = pd.DataFrame(coco["annotations"]).sort_values("area", ascending=False)
    for image in coco["images"]:
        card = decode((folder / image["file_name"]).read_bytes()).image
        for left, top, width, height in boxes.bbox[boxes.image_id == image["id"]][:_CROPS_A_CARD]:
            yield cut(card, Box(left, top, left + width, top + height))
