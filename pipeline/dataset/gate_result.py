"""`data/gate/result.json`: what the gate last said, and of which manifest."""

from typing import Self

from pydantic import BaseModel

from pipeline.formats.json_file import JsonFile
from pipeline.workspace.paths import Workspace
from pipeline.workspace.stage_versions import stage_version


class Check(BaseModel):
    name: str
    blocks: bool  # Otherwise a problem is only a warning.
    problem: str | None = None
    remedy: str | None = None
    lines: list[str] = []

    @property
    def sentence(self) -> str:
        return "\n- ".join([f"{self.problem}: {self.remedy}.", *self.lines])


class GateResult(JsonFile):
    manifest: str  # Its hash.
    passed: bool
    checks: list[Check]
    passed_under: int = 1  # The version of `assemble` that made the last manifest that passed.

    @classmethod
    def load(cls, workspace: Workspace) -> Self | None:
        return cls.find(workspace.gate_result)

    @classmethod
    def rules_have_changed(cls, workspace: Workspace) -> bool:
        """pestline was upgraded since a manifest last passed, and may read classes otherwise."""
        result = cls.load(workspace)
        return result is not None and result.passed_under < stage_version("assemble")

    @property
    def failures(self) -> list[Check]:
        return [check for check in self.checks if check.problem and check.blocks]

    @property
    def warnings(self) -> list[Check]:
        return [check for check in self.checks if check.problem and not check.blocks]
