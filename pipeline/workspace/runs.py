"""The record of the latest run, from which `status` and the report tell how it went."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import Self

from pydantic import BaseModel, Field

from pipeline.errors import explained
from pipeline.formats.json_file import JsonFile
from pipeline.workspace.paths import Workspace

_UNFINISHED = "`{}` has not finished, or was killed: run again."
_LONGEST_QUESTION = timedelta(days=1)  # Airflow gives up sooner, unless it has died.


class StepRecord(BaseModel):
    seconds: float = 0
    ran: bool = True  # False where DVC found the stage up to date.
    error: str | None = None


class Approval(BaseModel):
    """Airflow's question whether to promote. An approved one is forgotten."""

    data: str  # The release that was trained on.
    owner: str  # The DAG run that asks.
    asked: datetime = Field(default_factory=lambda: datetime.now(UTC))
    is_rejected: bool = False

    @property
    def is_waiting(self) -> bool:
        return not self.is_rejected and datetime.now(UTC) - self.asked < _LONGEST_QUESTION


class Run(JsonFile):
    started: datetime = Field(default_factory=lambda: datetime.now(UTC))
    nights_before: int | None = None  # Files of later nights in the store are this run's arrivals.
    steps: dict[str, StepRecord] = Field(default={})
    released: list[str] = Field(default=[])
    is_open: bool = False  # From the start of a step until the run has ended.
    silence: list[str] = Field(default=[])  # Warnings of devices that have stopped sending.
    upkeep: list[str] = Field(default=[])  # Warnings that the remote lacks something.
    # These two pass from night to night, for as long as a retraining is owed.
    training_fault: str | None = None
    approval: Approval | None = None

    @classmethod
    def load(cls, workspace: Workspace) -> Self | None:
        return cls.find(workspace.run_record)

    @property
    def error(self) -> str | None:
        stopped = "It stopped between two steps: run again." if self.is_open else None
        return next((step.error for step in self.steps.values() if step.error), stopped)

    def while_running(self) -> Self:
        """Without the fault that its present step has only if it is killed."""
        steps = {
            name: StepRecord() if step.error == _UNFINISHED.format(name) else step
            for name, step in self.steps.items()
        }
        return self.model_copy(update={"steps": steps})

    def save(self, workspace: Workspace) -> None:
        workspace.write(workspace.run_record, self.to_bytes())

    @contextmanager
    def step(self, workspace: Workspace, name: str) -> Iterator[StepRecord]:
        """A step counts as interrupted until it ends, since a killed one cannot say so."""
        step = self.steps[name] = StepRecord(error=_UNFINISHED.format(name))
        self.is_open = True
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
