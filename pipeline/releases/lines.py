"""The two lines of trained releases, `model-vN` and `finder-vN`, which are handled alike."""

from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path

from pipeline.releases.history import ReleaseKind
from pipeline.workspace.paths import Workspace


@dataclass(frozen=True)
class Line:
    kind: ReleaseKind
    stages: list[str]  # Those that train, evaluate and promote.
    candidate: Callable[[Workspace], Path]
    current: Callable[[Workspace], Path]
    rollback: Callable[[Workspace], Path]

    @property
    def steps(self) -> list[str]:
        return [*self.stages, f"release-{self.kind}"]


MODEL = Line(
    "model",
    ["train", "evaluate", "promote"],
    *map(attrgetter, ["candidate", "current", "rollback"]),
)
FINDER = Line(
    "finder",
    ["train-finder", "evaluate-finder", "promote-finder"],
    *map(attrgetter, ["finder_candidate", "finder", "finder_rollback"]),
)
