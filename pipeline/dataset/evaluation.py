"""`reports/evaluation.json`: the candidate, the baseline and the current model on test photos."""

from pydantic import BaseModel, Field

from pipeline.formats.json_file import JsonFile


class Score(BaseModel):
    """With the ends of its 95% interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.1%} ({self.low:.1%} to {self.high:.1%})"


class Scores(BaseModel):
    top1: Score
    top5: Score
    macro_precision: Score
    macro_recall: Score
    macro_f1: Score

    def values(self) -> dict[str, float]:
        return {name: score.value for name, score in self}


class ConfidenceBin(BaseModel):
    photos: int
    confidence: float
    top1: float


class Calibration(BaseModel):
    error: float  # The mean gap between confidence and top-1.
    bins: list[ConfidenceBin]


class ClassScores(BaseModel):
    photos: int
    precision: float
    recall: float
    f1: float


class SubsetScores(BaseModel):
    photos: int
    top1: float
    top5: float


class SureShare(BaseModel):
    """Of the photos that were given a class, those of which the model was sure."""

    photos: int
    share: float
    right: float | None  # Of the sure ones, if there are any.

    def __str__(self) -> str:
        if self.right is None:
            return "sure of none"
        return f"sure of {self.share:.0%}, and right on {self.right:.0%} of those"


class HeldOut(BaseModel):
    """The devices of `dataset.test_devices`, beside the rest of the test split."""

    photos: int
    scores: Scores
    others: Scores | None


class ModelScores(BaseModel):
    id: str | None = None  # The baseline has none.
    scores: Scores
    calibration: Calibration
    by_class: dict[str, ClassScores]
    by_source: dict[str, SubsetScores]
    by_device: dict[str, SubsetScores]
    held_out: HeldOut | None = None


class UnknownShare(BaseModel):
    photos: int
    share: float | None  # None without photos.


class UnknownShares(BaseModel):
    """How often the candidate calls a photo unknown."""

    test: UnknownShare
    waiting: UnknownShare  # Waiting classes are real ones that it was not trained on.


class Evaluation(JsonFile):
    photos: int
    groups: int
    parameters: int
    unknown: UnknownShares
    sure: SureShare | None = None  # Of the candidate. None in 0.2.0.
    sure_by_class: dict[str, SureShare] = Field(default={})
    candidate: ModelScores
    baseline: ModelScores
    current: ModelScores | None  # None before the first promotion.
