"""A model in the field: one ONNX file, run by ONNX Runtime. It needs no torch."""

from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from pydantic import BaseModel, Field

from pipeline.dataset.taxonomy import Taxonomy
from pipeline.processes import usable_cores
from pipeline.store.places import PhotoPlace
from training.field import pixels
from training.field.onnx_file import INPUT, OnnxFile, open_onnx
from training.files import UNFITTED_SURE

OUTPUTS = ["probabilities", "unknown"]


class LikelyClass(BaseModel):
    label: str
    confidence: float


class Prediction(BaseModel):
    label: str = Field(description="The likeliest class.")
    confidence: float = Field(description="Its calibrated probability.")
    top5: list[LikelyClass] = Field(description="The five likeliest classes, best first.")
    unknown: bool = Field(description="The photo is unlike those that the model was trained on.")
    sure: bool = Field(description="Such answers for this class are right 95% of the time.")


def is_sure(
    probabilities: np.ndarray, unknown: np.ndarray | bool, sure_from: np.ndarray
) -> np.ndarray:
    """Of one photo, or of each."""
    is_enough = probabilities.max(axis=-1) >= sure_from[probabilities.argmax(axis=-1)]
    return np.asarray(is_enough & np.logical_not(unknown))


class FieldModel:
    """Safe to share between threads."""

    def __init__(self, file: Path | OnnxFile, threads: int = 0) -> None:
        """`threads` work on each photo; 0 means one for each core."""
        self._session, about = open_onnx(file, "model", "classes", threads)
        self.id: str = about["id"]
        self.classes: list[str] = about["classes"]
        self.size: int = about["size"]
        self.sure_from = np.array(about.get("sure_from", [UNFITTED_SURE] * len(self.classes)))

    def run(self, square: np.ndarray) -> tuple[np.ndarray, bool]:
        """The probability of each class, and whether the photo is unknown."""
        probabilities, unknown = self._session.run(OUTPUTS, {INPUT: square})
        return probabilities, bool(unknown)

    def run_stored(self, places: Iterable[PhotoPlace]) -> tuple[np.ndarray, np.ndarray]:
        """As `run`, with a row for each photo."""
        with ThreadPoolExecutor(usable_cores()) as pool:
            answers = pool.map(lambda at: self.run(pixels.from_store(at.load(), self.size)), places)
            probabilities, unknown = zip(*answers, strict=True)
        return np.stack(probabilities), np.array(unknown)

    def predict(self, photo: bytes, taxonomy: Taxonomy) -> Prediction:
        """Raises `UnreadablePhotoError` for whatever ingest calls unreadable."""
        return self.predict_square(pixels.from_file(photo, self.size), taxonomy)

    def predict_square(self, square: np.ndarray, taxonomy: Taxonomy) -> Prediction:
        """A model keeps the names of its day, so this gives today's. Merged classes add up."""
        probabilities, unknown = self.run(square)
        names = [taxonomy.taxon(name).name for name in self.classes]
        shares: dict[str, float] = defaultdict(float)
        for name, probability in zip(names, probabilities.tolist(), strict=True):
            shares[name] += probability
        top5 = [
            LikelyClass(label=name, confidence=round(shares[name], 4))
            for name in sorted(shares, key=lambda name: -shares[name])[:5]
        ]
        still_leads = top5[0].label == names[probabilities.argmax()]
        sure = still_leads and bool(is_sure(probabilities, unknown, self.sure_from))
        return Prediction(**top5[0].model_dump(), top5=top5, unknown=unknown, sure=sure)
