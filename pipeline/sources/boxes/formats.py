"""From each format of annotation to claims: one for each frame and label, with its boxes."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any
from xml.etree.ElementTree import Element

from pipeline.formats.spreadsheet import TableError
from pipeline.sources.claims import GUESSES, Claim, Form, NotALabelTableError, Units

EDGES = ("xmin", "ymin", "xmax", "ymax")

_YOLO_ROW = re.compile(r"(\d+)(?:\.0+)?((?:\s+[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?){4,})")
_WITH_CONFIDENCE = 5  # Numbers after a YOLO row's class. A box has four, and a polygon pairs.

Edges = Sequence[float]


def is_yolo_row(line: str) -> bool:
    return bool(_YOLO_ROW.fullmatch(line.strip()))


def yolo(stem: str, text: str) -> list[Claim]:
    rows = []
    for number, line in enumerate(text.splitlines(), 1):
        if row := _YOLO_ROW.fullmatch(line.strip()):
            rows.append((str(int(row[1])), [float(value) for value in row[2].split()]))
        elif line.strip():
            raise TableError(f"line {number} should read like `0 0.5 0.5 0.1 0.1`")
    if rows and all(len(values) == _WITH_CONFIDENCE for _, values in rows):
        raise NotALabelTableError(GUESSES)
    boxes = ((label, _yolo_edges(values)) for label, values in rows)
    return _claims(Claim(0, stem, "", form=Form.NUMBERED, units=Units.SHARES), boxes)


def voc(stem: str, annotation: Element) -> list[Claim]:
    """Its `<filename>` is often wrong, and its own name right."""
    boxes = [
        (one.findtext("name", "").strip(), [number(one.findtext(f"bndbox/{e}")) for e in EDGES])
        for one in annotation.iterfind("object")
    ]
    form = Form.NUMBERED if all(name.isdigit() for name, _ in boxes) else Form.BOX  # As IP102's.
    size = stated_size(annotation.findtext("size/width"), annotation.findtext("size/height"))
    return _claims(Claim(0, stem, "", form=form, size=size), boxes)


def labelme(stem: str, document: dict[str, Any]) -> list[Claim]:
    shapes = document["shapes"]
    if stem.endswith("_botdetection") or _are_guesses(shapes):
        raise NotALabelTableError(GUESSES)
    size = stated_size(document.get("imageWidth"), document.get("imageHeight"))
    boxes = ((_unless_guessed(shape, shape["label"]), _shape_edges(shape)) for shape in shapes)
    return _claims(Claim(0, stem, "", form=Form.BOX, units=Units.UPRIGHT_PIXELS, size=size), boxes)


def coco(document: dict[str, Any]) -> list[Claim]:
    names = {category["id"]: category["name"] for category in document["categories"]}
    if _are_guesses(document["annotations"]):
        raise NotALabelTableError(GUESSES)
    by_image: dict[Any, list[dict[str, Any]]] = {image["id"]: [] for image in document["images"]}
    for box in document["annotations"]:
        if box["image_id"] not in by_image or box["category_id"] not in names:
            raise TableError(
                f"annotation {box.get('id')} names an image or a category that it lacks"
            )
        by_image[box["image_id"]].append(box)
    claims = []
    for image in document["images"]:
        if not _are_guesses(own := by_image[image["id"]]):
            size = stated_size(image.get("width"), image.get("height"))
            boxes = (
                (_unless_guessed(box, names[box["category_id"]]), _coco_edges(box.get("bbox")))
                for box in own
                if not box.get("iscrowd")
            )
            claims += _claims(
                Claim(0, str(image["file_name"]), "", form=Form.BOX, size=size), boxes
            )
    return claims


def number(value: Any) -> float:
    """NaN for what is none, so that one bad box does not cost a file its others."""
    try:
        return float(str(value).replace(",", "."))
    except ValueError:
        return math.nan


def stated_size(width: Any, height: Any) -> tuple[float, float] | None:
    """Tools that do not know it write zeros."""
    size = number(width), number(height)
    return size if size[0] > 0 and size[1] > 0 else None


def _claims(frame: Claim, boxes: Iterable[tuple[Any, Edges]]) -> list[Claim]:
    by_label = defaultdict(list)
    for label, edges in boxes:
        by_label[str(label)].append(edges)
    claims = [frame._replace(label=label, boxes=own) for label, own in by_label.items()]
    return claims or [frame._replace(form=Form.BOX, boxes=[])]


def _are_guesses(boxes: Sequence[dict[str, Any]]) -> bool:
    return bool(boxes) and all(box.get("score") is not None for box in boxes)


def _unless_guessed(box: dict[str, Any], label: Any) -> Any:
    """A guess that someone left standing among their own boxes is an insect, but not identified."""
    return label if box.get("score") is None else ""


def _yolo_edges(values: Sequence[float]) -> Edges:
    if len(values) > _WITH_CONFIDENCE and not len(values) % 2:
        return _around(list(zip(values[::2], values[1::2], strict=True)))
    x, y, width, height = values[:4]
    return x - width / 2, y - height / 2, x + width / 2, y + height / 2


def _coco_edges(bbox: Sequence[Any] | None) -> Edges:
    x, y, width, height = map(number, bbox if bbox and len(bbox) == len(EDGES) else [None] * 4)
    return x, y, x + width, y + height


def _shape_edges(shape: dict[str, Any]) -> Edges:
    points = [(number(x), number(y)) for x, y in shape.get("points") or [(None, None)]]
    if shape.get("shape_type") == "circle":
        (x, y), radius = points[0], math.dist(points[0], points[-1])
        return x - radius, y - radius, x + radius, y + radius
    return _around(points)


def _around(points: Sequence[tuple[float, float]]) -> Edges:
    xs, ys = zip(*points, strict=True)
    return min(xs), min(ys), max(xs), max(ys)
