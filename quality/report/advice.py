"""The top of the report: what needs a person, the gravest first."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pipeline.releases.lines import FINDER, MODEL
from pipeline.workspace.runs import Run


@dataclass(frozen=True)
class Advice:
    failures: list[str]
    warnings: list[str]


def advise(run: Run, has_remote: bool, facts: Mapping[str, Any]) -> Advice:
    """A fact is None where it could not be had."""
    gate, arrivals = facts["gate"], facts["arrivals"]
    failures = [step.error for step in run.steps.values() if step.error]
    warnings = [check.sentence for check in gate.warnings] if gate else []
    if arrivals and arrivals.unreadable:
        warnings.append(f"Unreadable new files: {arrivals.unreadable:,}. They are named below.")
    if facts["last_arrival"] and facts["silent_days"]:
        days = (run.started - facts["last_arrival"]).days
        if days > facts["silent_days"]:
            warnings.append(f"Nothing has arrived for {days} days: check the devices' uploads.")
    for line, promotion in ((MODEL, facts["promotion"]), (FINDER, facts["finder_promotion"])):
        promote = run.steps.get(line.stages[-1])
        if promotion and (promotion.rollback or (promote and promote.ran and promotion.is_refusal)):
            warnings.append(f"The new {line.kind} was not promoted. {promotion.reason}")
    if facts["data"] and not has_remote:
        warnings.append(
            "There is no DVC remote, so the releases are on this disk only: add one with "
            "`dvc remote add --default storage s3://bucket/prefix`, then `dvc push --all-tags`."
        )
    return Advice(failures, warnings)
