"""`data/gate/result.json`: what the gate last said, and of which manifest."""

from typing import Literal, Self

from pydantic import BaseModel

from pipeline.workspace import Workspace


class Check(BaseModel):
    name: str
    blocks: bool  # Otherwise a problem is only a warning.
    problem: str | None = None
    remedy: str | None = None

    @property
    def sentence(self) -> str:
        return f"{self.problem}: {self.remedy}."


class GateResult(BaseModel):
    format: Literal[1] = 1
    manifest: str  # Its hash.
    passed: bool
    checks: list[Check]

    @classmethod
    def load(cls, workspace: Workspace) -> Self | None:
        path = workspace.gate_result
        return cls.model_validate_json(path.read_bytes()) if path.exists() else None

    @property
    def failures(self) -> list[Check]:
        return [check for check in self.checks if check.problem and check.blocks]

    @property
    def warnings(self) -> list[Check]:
        return [check for check in self.checks if check.problem and not check.blocks]
