"""`model.json`, which describes a model. It needs no torch."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, Field

from pipeline.dataset.model_summary import RECORD, ModelSummary
from pipeline.errors import PestlineError
from training.files import BEST, CARD, FIELD_MODEL, HEAD, backbone_file, onnx_file


class Export(BaseModel):
    """How the ONNX files did on validation photos."""

    precision: Literal["fp32", "int8"]  # Of `model.onnx`.
    fp32_largest_difference: float
    int8_agreement: float | None = None
    weights: list[str] = []  # The files that they need beside them.
    # Of a fine-tuned model.
    photos: int | None = None
    top1: float | None = None
    int8_top1: float | None = None


class ModelRecord(ModelSummary):
    params: dict[str, Any]  # For people to read. Loading the model needs none of them.
    backbone: str  # Its fingerprint.
    backbone_licence: str
    parameters: int
    train_photos: int
    val_photos: int
    sure_from: dict[str, float] = Field(default={})  # By class, a sure answer's least confidence.
    history: list[dict[str, float]]
    # Added on promotion.
    manifest: str | None = None
    export: Export | None = None

    @classmethod
    def in_folder(cls, folder: Path) -> Self | None:
        return cls.find(folder / RECORD)

    @classmethod
    def read(cls, folder: Path) -> Self:
        if record := cls.in_folder(folder):
            return record
        raise PestlineError(
            f"{folder} holds no model: make one with `pestline run`, or restore it with `dvc pull`."
        )

    def files(self) -> set[str]:
        """What its folder holds once it is promoted."""
        assert self.export is not None
        other = "fp32" if self.export.precision == "int8" else "int8"
        weights = {HEAD, backbone_file(self.backbone), FIELD_MODEL, onnx_file(other)}
        return {RECORD, CARD, BEST, *weights, *self.export.weights}
