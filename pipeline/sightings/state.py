"""`data/sightings/state.json`: the alerts that stand, and what could not be surveyed."""

from datetime import date, datetime, timedelta
from enum import StrEnum
from typing import Self

from pydantic import BaseModel, Field

from pipeline.formats.json_file import JsonFile
from pipeline.formats.prose import count_of
from pipeline.workspace.paths import Workspace

_SHOWN_FOR = timedelta(days=7)


class Cause(StrEnum):
    """The gravest first."""

    THRESHOLD = "threshold"
    RISE = "rise"
    FIRST_SIGHTING = "first_sighting"


class Finding(BaseModel):
    cause: Cause
    device: str
    label: str
    since: date  # The first and the last date on which it held.
    until: date
    days: int  # Up to `until`, in which there were `count` individuals, `unsure` among them.
    count: int
    unsure: int
    bar: float = 0  # The threshold, or the usual number.


class Alert(Finding):
    id: str  # It stays while the finding goes on, so that it is sent once.
    site: str
    advice: str
    updated: datetime  # When its finding last changed.

    @property
    def headline(self) -> str:
        where = f"{self.device} ({self.site})" if self.site else self.device
        return {
            Cause.THRESHOLD: f"Over its threshold: {self.label} at {where}",
            Cause.RISE: f"A sharp rise: {self.label} at {where}",
            Cause.FIRST_SIGHTING: f"A first sighting: {self.label} at {where}",
        }[self.cause]

    @property
    def details(self) -> str:
        when = f"in the {self.days} days to" if self.days > 1 else "on"
        unsure = f" ({self.unsure:,} unsure)" if self.unsure else ""
        against = {
            Cause.THRESHOLD: f", where the threshold is {self.bar:,.0f}",
            Cause.RISE: f", where {round(self.bar, 1):,g} would be usual",
            Cause.FIRST_SIGHTING: "",
        }[self.cause]
        return f"{count_of(self.count, 'individual')}{unsure} {when} {self.until}{against}."

    @property
    def sentence(self) -> str:
        advice = f" Advice: {' '.join(self.advice.split())}" if self.advice else ""
        return f"{self.headline}. {self.details}{advice}"


class SurveyState(JsonFile):
    alerts: list[Alert] = Field(default=[])  # The gravest first.
    unfetched: int = 0  # Frames that their source lists, and did not give, or that crashed.
    gone: int = 0  # Frames that left their source before they were surveyed.
    slips: list[str] = Field(default=[])  # Likely misspellings in taxonomy.csv and devices.csv.

    @classmethod
    def load(cls, workspace: Workspace) -> Self:
        return cls.find(workspace.survey_state) or cls()

    def recent_alerts(self, now: datetime) -> list[Alert]:
        return [alert for alert in self.alerts if now - alert.updated < _SHOWN_FOR]

    @property
    def warnings(self) -> list[str]:
        fault = f"{count_of(self.unfetched, 'frame')} could not be fetched or read, to be counted"
        return [f"{fault}. Each night tries again."] * bool(self.unfetched) + self.slips
