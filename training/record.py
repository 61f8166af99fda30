"""The files of a model's folder, and `model.json`, which describes it. It needs no torch."""

import json
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel

from pipeline.errors import PestlineError

RECORD = "model.json"
HEAD = "head.safetensors"
CARD = "README.md"
FIELD_MODEL = "model.onnx"


def backbone_file(fingerprint: str) -> str:
    return f"backbone-{fingerprint}.safetensors"


def onnx_file(precision: str) -> str:
    return f"model-{precision}.onnx"


def check_format(document: dict[str, Any], path: Path) -> None:
    if document.get("format") != 1:
        raise PestlineError(f"{path} has a format that this pestline cannot read: upgrade it.")


class Export(BaseModel):
    """How the ONNX files did against PyTorch on validation photos."""

    precision: Literal["fp32", "int8"]  # Of `model.onnx`.
    photos: int
    fp32_largest_difference: float
    top1: float
    int8_top1: float


class Record(BaseModel):
    format: Literal[1] = 1
    id: str  # A hash of all that the model was trained from.
    classes: list[str]
    params: dict[str, Any]
    backbone: str  # Its fingerprint.
    backbone_licence: str
    parameters: int
    train_photos: int
    val_photos: int
    history: list[dict[str, float]]
    # Added on promotion.
    manifest: str | None = None
    data_release: str | None = None
    metrics: dict[str, float] = {}
    export: Export | None = None

    @classmethod
    def find(cls, folder: Path) -> Self | None:
        if not (folder / RECORD).exists():
            return None
        document = json.loads((folder / RECORD).read_bytes())
        check_format(document, folder / RECORD)
        return cls.model_validate(document)

    @classmethod
    def read(cls, folder: Path) -> Self:
        if record := cls.find(folder):
            return record
        raise PestlineError(
            f"{folder} holds no model: make one with `pestline run`, or restore it with `dvc pull`."
        )

    def files(self) -> set[str]:
        """What its folder holds once it is promoted."""
        assert self.export is not None
        other = "fp32" if self.export.precision == "int8" else "int8"
        return {RECORD, CARD, HEAD, backbone_file(self.backbone), FIELD_MODEL, onnx_file(other)}

    def to_bytes(self) -> bytes:
        return self.model_dump_json(indent=1).encode()
