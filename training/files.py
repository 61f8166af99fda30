"""The names of the files in a model's folder, beside its `model.json`."""

import hashlib
import re
from pathlib import Path
from typing import Any

from pipeline.formats.json_file import newer_format

HEAD = "head.safetensors"
BEST = "best.json"
CARD = "README.md"
FIELD_MODEL = "model.onnx"
FIELD_FINDER = "finder.onnx"
FINDER_WEIGHTS = "finder.safetensors"

UNFITTED_SURE = 0.95  # The least confidence of a sure answer, where a model's files give none.


def backbone_file(fingerprint: str) -> str:
    return f"backbone-{fingerprint}.safetensors"


def onnx_file(precision: str) -> str:
    return f"model-{precision}.onnx"


def check_model_format(document: dict[str, Any], path: Path) -> None:
    if document.get("format") not in (1, 2, 3):
        raise newer_format(path)


def weights_file(data: bytes) -> str:
    """ONNX files keep their weights in these. Named by content, each is stored only once."""
    return f"weights-{hashlib.sha256(data).hexdigest()[:16]}.bin"


def weights_named_in(graph: bytes) -> list[str]:
    return sorted({name.decode() for name in re.findall(rb"weights-[0-9a-f]{16}\.bin", graph)})


def is_named_by_content(name: str) -> bool:
    return name.startswith(("backbone-", "weights-"))
