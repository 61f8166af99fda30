"""`reports/promotion.json`: whether the candidate replaced the current model, and why."""

from pydantic import BaseModel

from pipeline.formats.json_file import JsonFile


class HeadToHead(BaseModel):
    """Two models' top-1, of which `classes` are known to both, or two finders' AP50.

    `low` and `high` bound the candidate's gain.
    """

    photos: int
    classes: int
    candidate: float
    current: float
    low: float
    high: float
    collapsed: dict[str, tuple[float, float]]  # The current and the candidate's recall.


class Promotion(JsonFile):
    rollback: str | None = None  # The release that a rollback holds as the current model.
    promoted: bool
    reason: str
    comparison: HeadToHead | None = None
    is_overruled: bool = False  # It was refused, and a person promoted it.
    is_experiment: bool = False  # The candidate was not judged.
    between: str | None = None  # The ids of two finders, so that they are compared only once.

    def __str__(self) -> str:
        return f"{'promoted' if self.promoted else 'not promoted'}. {self.reason}"

    @property
    def is_refusal(self) -> bool:
        """The candidate was compared with the current model, and lost."""
        return not self.promoted and self.comparison is not None
