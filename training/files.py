"""The names of the files in a model's folder, beside its `model.json`."""

from pathlib import Path
from typing import Any

from pipeline.formats.json_file import newer_format

HEAD = "head.safetensors"
BEST = "best.json"
CARD = "README.md"
FIELD_MODEL = "model.onnx"
FIELD_FINDER = "finder.onnx"
FINDER_WEIGHTS = "finder.safetensors"


def backbone_file(fingerprint: str) -> str:
    return f"backbone-{fingerprint}.safetensors"


def onnx_file(precision: str) -> str:
    return f"model-{precision}.onnx"


def check_model_format(document: dict[str, Any], path: Path) -> None:
    if document.get("format") not in (1, 2):
        raise newer_format(path)
