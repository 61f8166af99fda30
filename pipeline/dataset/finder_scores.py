"""`reports/finder-metrics.json`: how the newest finder does on held-out frames."""

from pydantic import BaseModel

from pipeline.formats.json_file import JsonFile
from pipeline.formats.prose import count_of


class FinderScores(BaseModel):
    frames: int
    insects: int
    ap50: float
    f1: float
    count_error: float

    def values(self) -> dict[str, float]:
        return self.model_dump(exclude={"frames", "insects"})

    def __str__(self) -> str:
        return (
            f"AP50 {self.ap50:.2f}, F1 {self.f1:.2f} and a count error of {self.count_error:.0%} "
            f"on {count_of(self.insects, 'insect')} in {count_of(self.frames, 'test frame')}"
        )


class FinderEvaluation(JsonFile):
    finder: str  # Its id.
    stamp: str  # Of that and the test frames, so that the same is not scored twice.
    test: FinderScores | None  # None while no test frame has a box.
