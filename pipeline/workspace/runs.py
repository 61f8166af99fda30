"""The record of the latest run, from which `status` and the report tell how it went."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Self

from pydantic import BaseModel, Field

from pipeline.errors import explained
from pipeline.formats.json_file import JsonFile
from pipeline.workspace.paths import Workspace


class StepRecord(BaseModel):
    seconds: float = 0
    ran: bool = True  # False where DVC found the stage up to date.
    error: str | None = None


class Run(JsonFile):
    started: datetime = Field(default_factory=lambda: datetime.now(UTC))
    nights_before: int | None = None  # Files of later nights in the store are this run's arrivals.
    steps: dict[str, StepRecord] = Field(default={})
    released: list[str] = Field(default=[])

    @classmethod
    def load(cls, workspace: Workspace) -> Self | None:
        return cls.find(workspace.run_record)

    @property
    def error(self) -> str | None:
        return next((step.error for step in self.steps.values() if step.error), None)

    def save(self, workspace: Workspace) -> None:
        workspace.write(workspace.run_record, self.to_bytes())

    @contextmanager
    def step(self, workspace: Workspace, name: str) -> Iterator[StepRecord]:
        """A step counts as interrupted until it ends, since a killed one cannot say so."""
        step = self.steps[name] = StepRecord(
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
