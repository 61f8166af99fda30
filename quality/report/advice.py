"""The top of the report: what needs a person, the gravest first."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from pipeline.formats.prose import and_more
from pipeline.workspace.runs import Run

_DEVICES_TO_NAME = 12


@dataclass(frozen=True)
class Advice:
    failures: list[str]
    warnings: list[str]


def advise(run: Run, has_remote: bool, facts: Mapping[str, Any]) -> Advice:
    """A fact is None where it could not be had."""
    gate, arrivals, standing = facts["gate"], facts["arrivals"], facts["standing"]
    failures = [step.error for step in run.steps.values() if step.error]
    warnings = [*run.upkeep, *run.silence, *(standing.warnings if standing else ())]
    warnings += [check.sentence for check in gate.warnings] if gate else []
    warnings += facts["survey"].warnings if facts["survey"] else []
    if arrivals and arrivals.unreadable:
        warnings.append(f"Unreadable new files: {arrivals.unreadable:,}. They are named below.")
    if facts["data"] and not has_remote:
        warnings.append(
            "There is no DVC remote, so the releases and decisions are on this disk only: "
            "add one with `dvc remote add --default storage s3://bucket/prefix`, and the next "
            "night fills it."
        )
    return Advice(failures, warnings)


def silence(today: datetime, facts: Mapping[str, Any]) -> list[str]:
    """It depends on the date, so it is no check of the gate's, which runs only for new data."""
    most, last, warnings = facts["silent_days"], facts["last_arrival"], []
    # With every device marked inactive, as in winter, nothing is expected.
    is_resting = facts["devices"] and not any(one["is_active"] for one in facts["devices"])
    if most and last and not is_resting and (days := (today - last).days) > most:
        warnings.append(f"Nothing has arrived for {days} days. Check the devices' uploads.")
    if silent := [one for one in facts["devices"] or () if one["is_silent"]]:
        names = [f"{one['device']} ({one['silent_days']:.0f} days)" for one in silent]
        names = and_more(names[:_DEVICES_TO_NAME], len(names))
        warnings.append(
            f"Devices have gone silent: {', '.join(names)}. Check their power and link."
        )
    return warnings
