"""A model in the field: one ONNX file, run by ONNX Runtime. It needs no torch."""

import json
from pathlib import Path

import numpy as np
import onnxruntime
from pydantic import BaseModel, Field

from pipeline.errors import PestlineError
from training.field import pixels
from training.files import check_model_format

ABOUT = "pestline"  # The key in the file's metadata.
INPUT = "pixels"
OUTPUTS = ["probabilities", "unknown"]


class LikelyClass(BaseModel):
    label: str
    confidence: float


class Prediction(BaseModel):
    label: str = Field(description="The likeliest class.")
    confidence: float = Field(description="Its calibrated probability.")
    top5: list[LikelyClass] = Field(description="The five likeliest classes, best first.")
    unknown: bool = Field(description="The photo is unlike those that the model was trained on.")


class FieldModel:
    """Safe to share between threads."""

    def __init__(self, path: Path, threads: int = 0) -> None:
        """`threads` work on each photo; 0 means one for each core."""
        if not path.is_file():
            raise PestlineError(
                f"There is no model at {path}: make one with `pestline run`, "
                "or restore it with `dvc pull`."
            )
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        try:
            self._session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
            about = json.loads(self._session.get_modelmeta().custom_metadata_map[ABOUT])
        except Exception:  # noqa: BLE001 - ONNX Runtime's errors share no class
            raise PestlineError(
                f"{path} is damaged, or no model of pestline's: restore it with `dvc pull --force`."
            ) from None
        check_model_format(about, path)
        self.id: str = about["id"]
        self.classes: list[str] = about["classes"]
        self.size: int = about["size"]

    def run(self, square: np.ndarray) -> tuple[np.ndarray, bool]:
        """The probability of each class, and whether the photo is unknown."""
        probabilities, unknown = self._session.run(OUTPUTS, {INPUT: square})
        return probabilities, bool(unknown)

    def predict(self, photo: bytes) -> Prediction:
        """Raises `UnreadablePhotoError` for whatever ingest calls unreadable."""
        probabilities, unknown = self.run(pixels.from_file(photo, self.size))
        top5 = [
            LikelyClass(
                label=self.classes[number], confidence=round(float(probabilities[number]), 4)
            )
            for number in np.argsort(-probabilities, kind="stable")[:5]
        ]
        return Prediction(**top5[0].model_dump(), top5=top5, unknown=unknown)
