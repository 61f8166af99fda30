"""A model in the field: one ONNX file, run by ONNX Runtime. It needs no torch."""

from pathlib import Path

import numpy as np
from pydantic import BaseModel, Field

from training.field import pixels
from training.field.onnx_file import INPUT, OnnxFile, open_onnx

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

    def __init__(self, file: Path | OnnxFile, threads: int = 0) -> None:
        """`threads` work on each photo; 0 means one for each core."""
        self._session, about = open_onnx(file, "model", "classes", threads)
        self.id: str = about["id"]
        self.classes: list[str] = about["classes"]
        self.size: int = about["size"]

    def run(self, square: np.ndarray) -> tuple[np.ndarray, bool]:
        """The probability of each class, and whether the photo is unknown."""
        probabilities, unknown = self._session.run(OUTPUTS, {INPUT: square})
        return probabilities, bool(unknown)

    def predict(self, photo: bytes) -> Prediction:
        """Raises `UnreadablePhotoError` for whatever ingest calls unreadable."""
        return self.predict_square(pixels.from_file(photo, self.size))

    def predict_square(self, square: np.ndarray) -> Prediction:
        probabilities, unknown = self.run(square)
        top5 = [
            LikelyClass(
                label=self.classes[number], confidence=round(float(probabilities[number]), 4)
            )
            for number in np.argsort(-probabilities, kind="stable")[:5]
        ]
        return Prediction(**top5[0].model_dump(), top5=top5, unknown=unknown)
