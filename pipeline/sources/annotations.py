"""The class names in annotation files: YOLO, COCO, Pascal VOC and LabelMe."""

import json
import posixpath
import re
from collections.abc import Iterable
from typing import Any
from xml.etree import ElementTree

from ruamel.yaml import YAML, YAMLError

from pipeline.formats.spreadsheet import TableError, as_text
from pipeline.sources.claims import GUESSES, Claim, Form, NotALabelTableError

_NAME_LISTS = ("classes.txt", "labels.txt", "_darknet.labels", "_classes.txt", "obj.names")
_ENDINGS = (".txt", ".names", ".labels", ".yaml", ".yml", ".json", ".xml")
_YOLO_ROW = re.compile(r"(\d+)(?:\.0+)?((?:\s+-?[\d.]+(?:e-?\d+)?){4,})")
_WITH_CONFIDENCE = 5  # Numbers after a YOLO row's class. A box has four, and a polygon pairs.


def may_be_annotation(key: str) -> bool:
    return key.lower().endswith(_ENDINGS)


def read_annotation(key: str, data: bytes) -> list[Claim]:
    """Most of these formats have a file for each photo, whose own name is the surest sign of it."""
    name = posixpath.basename(key)
    stem, ending = posixpath.splitext(name)
    try:
        if name.lower() in _NAME_LISTS or ending == ".names":
            claims = _names(enumerate(filter(str.strip, as_text(data).splitlines())))
        elif ending.lower() in (".yaml", ".yml"):
            names = YAML(typ="safe").load(data)["names"]
            claims = _names(names.items() if isinstance(names, dict) else enumerate(names))
        elif ending.lower() == ".xml":
            claims = _voc(stem, ElementTree.fromstring(data))
        elif ending.lower() == ".json":
            document = json.loads(data)
            claims = _labelme(stem, document) if "shapes" in document else _coco(document)
        else:
            claims = _yolo(stem, as_text(data))
    except NotALabelTableError:
        raise
    except (TableError, YAMLError, SyntaxError, ValueError, LookupError, TypeError, AttributeError):
        claims = []  # Notes, logs and settings have these endings too.
    if not claims:
        raise NotALabelTableError("not a photo")
    return claims


def _names(numbered: Iterable[tuple[Any, Any]]) -> list[Claim]:
    return [Claim(0, str(number), str(name).strip(), form=Form.NAME) for number, name in numbered]


def _boxes(labels: Iterable[tuple[str, Any]]) -> list[Claim]:
    return [Claim(0, file, str(label), form=Form.BOX) for file, label in dict.fromkeys(labels)]


def _yolo(stem: str, text: str) -> list[Claim]:
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    rows = [row for line in lines if (row := _YOLO_ROW.fullmatch(line))]
    if len(rows) < len(lines):
        return []
    if rows and all(len(row[2].split()) == _WITH_CONFIDENCE for row in rows):
        raise NotALabelTableError(GUESSES)
    return [claim._replace(form=Form.NUMBERED) for claim in _boxes((stem, r[1]) for r in rows)]


def _voc(stem: str, annotation: ElementTree.Element) -> list[Claim]:
    names = [(name.text or "").strip() for name in annotation.iterfind("object/name")]
    form = Form.NUMBERED if all(name.isdigit() for name in names) else Form.BOX  # As IP102's.
    return [claim._replace(form=form) for claim in _boxes((stem, name) for name in names)]


def _labelme(stem: str, document: dict[str, Any]) -> list[Claim]:
    drawn = [shape for shape in document["shapes"] if shape.get("score") is None]
    if stem.endswith("_botdetection") or (document["shapes"] and not drawn):
        raise NotALabelTableError(GUESSES)
    return _boxes((stem, shape["label"]) for shape in drawn)


def _coco(document: dict[str, Any]) -> list[Claim]:
    files = {image["id"]: str(image["file_name"]) for image in document["images"]}
    names = {category["id"]: category["name"] for category in document["categories"]}
    drawn = [box for box in document["annotations"] if box.get("score") is None]
    if document["annotations"] and not drawn:
        raise NotALabelTableError(GUESSES)
    return _boxes((files[box["image_id"]], names[box["category_id"]]) for box in drawn)
