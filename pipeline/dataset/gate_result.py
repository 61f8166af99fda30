"""`data/gate/result.json`: what the gate last said, and of which manifest."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel

from pipeline.dataset.erased import Erased
from pipeline.formats.json_file import JsonFile
from pipeline.workspace.paths import Workspace
from pipeline.workspace.runs import Run
from pipeline.workspace.stage_versions import stage_version


class Check(BaseModel):
    name: str
    blocks: bool  # Otherwise a problem is only a warning.
    problem: str | None = None
    remedy: str | None = None
    lines: list[str] = []

    @property
    def fails(self) -> bool:
        return bool(self.problem) and self.blocks

    @property
    def what_to_do(self) -> str:
        return f"{self.remedy[0].upper()}{self.remedy[1:]}." if self.remedy else ""

    @property
    def sentence(self) -> str:
        return "\n- ".join([f"{self.problem}. {self.what_to_do}", *self.lines])


class GateResult(JsonFile):
    manifest: str  # Its hash.
    passed: bool
    checks: list[Check]
    passed_under: int = 1  # The version of `assemble` that made the last manifest that passed.
    passed_after: int = 0  # The number of erasures before it.

    @classmethod
    def load(cls, workspace: Workspace) -> Self | None:
        return cls.find(workspace.gate_result)

    @classmethod
    def of_run(cls, workspace: Workspace, run: Run) -> Self | None:
        """A retraining puts the released result back, but the gate still failed that night."""
        has_failed = "validate" in run.steps and run.steps["validate"].error
        return (cls.find(workspace.data_docs_result) if has_failed else None) or cls.load(workspace)

    @classmethod
    def is_in_data_docs(cls, workspace: Workspace) -> bool:
        """DVC does not keep them, so it cannot tell that they are missing or of another result."""
        paths = workspace.gate_result, workspace.data_docs_result
        return all(map(Path.exists, paths)) and len({path.read_bytes() for path in paths}) == 1

    @classmethod
    def rules_have_changed(cls, workspace: Workspace) -> bool:
        """Since a manifest last passed, an upgrade or an erasure may have cut classes down."""
        result = cls.load(workspace)
        return result is not None and (
            result.passed_under < stage_version("assemble")
            or result.passed_after < Erased.load(workspace).count
        )

    @property
    def failures(self) -> list[Check]:
        return [check for check in self.checks if check.fails]

    @property
    def warnings(self) -> list[Check]:
        return [check for check in self.checks if check.problem and not check.blocks]
