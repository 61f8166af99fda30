"""The record of the latest run, from which `status` and the report tell how it went."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Literal, Self

from pydantic import BaseModel, Field

from pipeline.errors import explained
from pipeline.workspace import Workspace


class Step(BaseModel):
    seconds: float = 0
    ran: bool = True  # False where DVC found the stage up to date.
    error: str | None = None


class Run(BaseModel):
    format: Literal[1] = 1
    started: datetime = Field(default_factory=lambda: datetime.now(UTC))
    nights_before: int | None = None  # Files of later nights in the store are this run's arrivals.
    steps: dict[str, Step] = {}
    released: list[str] = []

    @classmethod
    def load(cls, workspace: Workspace) -> Self | None:
        path = workspace.run_record
        return cls.model_validate_json(path.read_bytes()) if path.exists() else None

    @property
    def error(self) -> str | None:
        return next((step.error for step in self.steps.values() if step.error), None)

    def save(self, workspace: Workspace) -> None:
        workspace.write(workspace.run_record, self.model_dump_json().encode())

    @contextmanager
    def step(self, workspace: Workspace, name: str) -> Iterator[Step]:
        """A step counts as interrupted until it ends, since a killed one cannot say so."""
        step = self.steps[name] = Step(
            error=f"`{name}` has not finished, or was killed: run again."
        )
        self.save(workspace)
        start = time.monotonic()
        try:
            yield step
            step.error = None
        except Exception as error:
            step.error = str(explained(error) or f"`{name}` failed: {error!r}")
            raise
        finally:
            step.seconds = round(time.monotonic() - start, 2)
            self.save(workspace)
