"""Tells an annotation file's format, and a broken one from the notes and logs beside it."""

import json
import posixpath
import re
from collections.abc import Iterable
from typing import Any
from xml.etree import ElementTree

from ruamel.yaml import YAML, YAMLError

from pipeline.formats.spreadsheet import TableError, as_text
from pipeline.sources.boxes import formats
from pipeline.sources.claims import Claim, Form, NotALabelTableError

_NAME_LISTS = ("classes.txt", "labels.txt", "_darknet.labels", "_classes.txt", "obj.names")
_ENDINGS = (".txt", ".names", ".labels", ".yaml", ".yml", ".json", ".xml")
_NAMED_AS_ONE = re.compile(
    r"(^|/)labels/(?!.*readme)|annotation|coco.*json$|(^|/)data\.ya?ml$", re.IGNORECASE
)
_WRITTEN_AS_ONE = re.compile(
    rb'<annotation|"(annotations|categories|shapes|imagePath)"|^names:', re.MULTILINE
)
_OTHER = "not a photo"


def may_be_annotation(key: str) -> bool:
    return key.lower().endswith(_ENDINGS)


def read_annotation(key: str, data: bytes) -> list[Claim]:
    """Raises `NotALabelTableError` for some other file, and `TableError` for a broken one."""
    try:
        claims = _read(posixpath.basename(key), data)
    except NotALabelTableError:
        raise
    except (TableError, YAMLError, SyntaxError, ValueError, RecursionError) as error:
        fault = " ".join(str(error).split())
    except KeyError as error:
        fault = f"it lacks {error}"
    except IndexError, TypeError, AttributeError:
        fault = "it is not laid out as its format is"
    else:
        if claims:
            return claims
        raise NotALabelTableError(_OTHER)
    if _was_meant_as_one(key, data):
        raise TableError(f"{fault}; correct it, or export it again")
    raise NotALabelTableError(_OTHER)


def _read(name: str, data: bytes) -> list[Claim]:
    """Most formats have a file for each frame, whose own name is the surest sign of that frame."""
    stem, ending = posixpath.splitext(name)
    if name.lower() in _NAME_LISTS or ending == ".names":
        return _names(enumerate(_listed_names(as_text(data))))
    if ending.lower() in (".yaml", ".yml"):
        names = YAML(typ="safe").load(data)["names"]
        return _names(names.items() if isinstance(names, dict) else enumerate(names))
    if ending.lower() == ".xml":
        root = ElementTree.fromstring(data)
        return formats.voc(stem, root) if root.tag == "annotation" else []
    if ending.lower() == ".json":
        document = json.loads(data)
        if not isinstance(document, dict) or document.keys().isdisjoint(["shapes", "annotations"]):
            return []
        return formats.labelme(stem, document) if "shapes" in document else formats.coco(document)
    return formats.yolo(stem, as_text(data))


def _listed_names(text: str) -> list[str]:
    """IP102's list has the numbers from 1 before its names."""
    lines = [line for line in text.splitlines() if line.strip()]
    parts = [line.split(maxsplit=1) for line in lines]
    is_numbered = all(len(own) == 2 and own[0] == str(n) for n, own in enumerate(parts, 1))
    return [name for _, name in parts] if is_numbered else lines


def _names(numbered: Iterable[tuple[Any, Any]]) -> list[Claim]:
    return [Claim(0, str(number), str(name).strip(), form=Form.NAME) for number, name in numbered]


def _was_meant_as_one(key: str, data: bytes) -> bool:
    if key.lower().endswith(".txt"):
        lines = data.decode(errors="replace").splitlines()
        return bool(_NAMED_AS_ONE.search(key)) or any(map(formats.is_yolo_row, lines))
    return bool(_NAMED_AS_ONE.search(key) or _WRITTEN_AS_ONE.search(data))
