"""How the model and the finder stand, in the words of the report and of `status`."""

from typing import NamedTuple

from pipeline.dataset.model_summary import RECORD, ModelSummary
from pipeline.dataset.promotion import Promotion
from pipeline.releases.history import latest, releases
from pipeline.releases.lines import FINDER, LINES, MODEL, Line
from pipeline.releases.retraining import is_behind
from pipeline.workspace.paths import Workspace
from pipeline.workspace.runs import Run

_SCORES = {
    MODEL.kind: "top-1 {candidate:.1%} against {current:.1%} on {photos:,} validation photos",
    FINDER.kind: "AP50 {candidate:.2f} against {current:.2f} on {photos:,} validation frames",
}


class Standing(NamedTuple):
    answers: dict[str, str]  # To "Is it better?", for each kind that has one.
    warnings: list[str]


def standing(workspace: Workspace, run: Run) -> Standing:
    answers: dict[str, str] = {}
    warnings, data = [], latest(workspace, "data")
    for line in LINES:
        promotion = Promotion.find(line.promotion(workspace))
        name, before = _names(workspace, line)
        if data and is_behind(workspace, line):
            if name:
                answers[line.kind] = f"Not known yet for {data.tag}: {name} is still current."
            warnings += _why_behind(line, data.tag, run)
        elif name and promotion:
            answers[line.kind] = _answer(line, name, before, promotion)
        promote = run.steps.get(line.stages[-1])
        is_new = promote is not None and promote.ran and not promote.error
        if promotion and (promotion.rollback or (is_new and promotion.is_refusal)):
            warnings.append(f"The new {line.kind} was not promoted. {promotion.reason}")
    return Standing(answers, list(dict.fromkeys(warnings)))


def _names(workspace: Workspace, line: Line) -> tuple[str | None, str | None]:
    """Of the current one, and of the one before it."""
    current = ModelSummary.find(line.current(workspace) / RECORD)
    made = releases(workspace, line.kind)
    names: list[str | None] = [None, None, *(release.tag for release in made)]
    if current and not (made and made[-1].model == current.id):
        names.append(f"the unreleased {line.kind} {current.id}")
    return names[-1], names[-2]


def _answer(line: Line, name: str, before: str | None, promotion: Promotion) -> str:
    if promotion.rollback:
        return f"It was rolled back: {name} is {promotion.rollback} again."
    if promotion.is_experiment:
        return f"The latest candidate is an experiment's, and {name} is still current."
    if promotion.is_refusal:
        return f"No, so {name} stays. {promotion.reason}"
    if not promotion.promoted:
        return f"It is unchanged: {name} had nothing new to learn."
    if before is None:
        return f"There is none to compare with: {name} is the first."
    if promotion.comparison is None:
        return f"Not known: {name} has replaced {before}. {promotion.reason}"
    scores = _SCORES[line.kind].format(**promotion.comparison.model_dump())
    if promotion.is_overruled:
        return f"No, but {name} has replaced {before}. {promotion.reason}"
    if promotion.comparison.low > 0:
        return f"Yes: {name} is better than {before}, with {scores}."
    return f"Not clearly: {name} has replaced {before}, with {scores}, which may be chance."


def _why_behind(line: Line, data: str, run: Run) -> list[str]:
    """Nothing while the retraining on tonight's release is simply still to come."""
    if run.approval and run.approval.data == data:
        asked = f"{run.approval.asked.astimezone():%Y-%m-%d %H:%M}"
        if run.approval.is_waiting:
            return [f"What was trained on {data} has waited for approval in Airflow since {asked}."]
        return [
            f"What was trained on {data} was not approved in Airflow, so nothing is promoted "
            "before the next release. To be asked again, start `pestline_retrain`."
        ]
    behind = f"The {line.kind} is behind the data, as no retraining on {data} has finished."
    if not run.is_open and any(run.steps[s].error for s in line.steps if s in run.steps):
        return [f"{behind} The next night tries again."]
    if run.training_fault:
        return [
            f"{behind} Each night tries again. The last retraining failed: {run.training_fault}"
        ]
    return [] if data in run.released or run.is_open else [f"{behind} The next night retrains it."]
