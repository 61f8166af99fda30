"""The two lines of trained releases, `model-vN` and `finder-vN`, which are handled alike."""

from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path

from pipeline.dataset.frames import awaits_classes, has_frames
from pipeline.dataset.promotion import Promotion
from pipeline.releases.history import ReleaseKind
from pipeline.workspace.paths import Workspace


@dataclass(frozen=True)
class Line:
    kind: ReleaseKind
    stages: list[str]  # Those that train, evaluate and promote.
    candidate: Callable[[Workspace], Path]
    current: Callable[[Workspace], Path]
    rollback: Callable[[Workspace], Path]
    promotion: Callable[[Workspace], Path]
    outputs: Callable[[Workspace], tuple[Path, ...]]  # All that DVC keeps of them.
    has_work: Callable[[Workspace], bool]  # With the last data set that passed the gate.

    @property
    def steps(self) -> list[str]:
        return [*self.stages, f"release-{self.kind}"]

    def ends_in_an_experiment(self, workspace: Workspace) -> bool:
        promotion = Promotion.find(self.promotion(workspace))
        return promotion is not None and promotion.is_experiment


MODEL = Line(
    "model",
    ["train", "evaluate", "promote"],
    candidate=attrgetter("candidate"),
    current=attrgetter("current"),
    rollback=attrgetter("rollback"),
    promotion=attrgetter("promotion"),
    outputs=attrgetter("candidate", "current", "predictions", "plots"),
    has_work=lambda workspace: not awaits_classes(workspace),
)
FINDER = Line(
    "finder",
    ["train-finder", "evaluate-finder", "promote-finder"],
    candidate=attrgetter("finder_candidate"),
    current=attrgetter("finder"),
    rollback=attrgetter("finder_rollback"),
    promotion=attrgetter("finder_promotion"),
    outputs=attrgetter("finder_candidate", "finder"),
    has_work=has_frames,
)
LINES = (MODEL, FINDER)


def trained_outputs(workspace: Workspace) -> list[Path]:
    return [path for line in LINES for path in line.outputs(workspace)]
