"""`pestline status`: the facts, as JSON or in words."""

from datetime import UTC, datetime
from typing import Any

from pipeline.dataset.gate_result import GateResult
from pipeline.dataset.manifest import SPLITS, Status, class_counts, read_manifest
from pipeline.errors import PestlineError
from pipeline.formats.prose import and_more, shown
from pipeline.releases.history import Release, latest
from pipeline.sightings.state import SurveyState
from pipeline.workspace.dvc_state import has_remote
from pipeline.workspace.lock import is_in_use, unfinished
from pipeline.workspace.paths import Workspace
from pipeline.workspace.runs import Run
from pipeline.workspace.stage_versions import check_format
from quality.report.standing import standing
from quality.review.sizes import QueueSizes

_ALERTS_TO_SHOW = 20


def read_status(workspace: Workspace) -> dict[str, Any]:
    check_format(workspace)
    last = Run.load(workspace)
    run = last or Run()
    models = {
        "data": latest(workspace, "data"),
        "model": latest(workspace, "model"),
        "finder": latest(workspace, "finder"),
        "gate": GateResult.of_run(workspace, run),
    }
    facts = {name: model and model.model_dump(mode="json") for name, model in models.items()}
    files, classes = {}, {}
    if workspace.manifest.exists():
        manifest = read_manifest(workspace.manifest, ["status", "label", "split"])
        files = manifest.status.value_counts().to_dict()
        classes = class_counts(manifest).to_dict("index")
    survey = SurveyState.load(workspace)
    alerts = survey.recent_alerts(datetime.now(UTC))
    sizes = QueueSizes.find(workspace.queue_sizes) or QueueSizes()
    try:
        answers, warnings = standing(workspace, run)
    except PestlineError as error:  # Such as a `dvc.lock` that a night is just writing.
        answers, warnings = {}, [str(error)]
    if (halfway := unfinished(workspace)) and not is_in_use(workspace):
        warnings.insert(0, halfway)
    return facts | {
        "alerts": [one.model_dump(mode="json") | {"text": one.sentence} for one in alerts],
        "last_run": last and _with_state(workspace, last),
        "is_better": answers,
        "warnings": [*run.upkeep, *run.silence, *survey.warnings, *warnings],
        "files": files,
        "classes": classes,
        "queues": sizes.queues,
        "remote": has_remote(workspace),
    }


def _with_state(workspace: Workspace, run: Run) -> dict[str, Any]:
    if run.is_open and is_in_use(workspace):
        return run.while_running().model_dump(mode="json") | {"state": "running"}
    return run.model_dump(mode="json") | {"state": "failed" if run.error else "succeeded"}


def describe(facts: dict[str, Any]) -> str:
    alerts = [f"Alert: {shown(one['text'])}" for one in facts["alerts"][:_ALERTS_TO_SHOW]]
    lines = [*and_more(alerts, len(facts["alerts"])), ""] if alerts else []
    lines.append(f"Last run  {_last_run(facts['last_run'])}")
    data, model = facts["data"], facts["model"]
    lines.append(f"Data set  {_release(data)}")
    has_frames = facts["finder"] or facts["files"].get(Status.FRAME)
    ready = sum(bool(counts["total"]) for counts in facts["classes"].values())
    is_waiting = has_frames and not model and ready < 2
    why = ": it needs two classes at their minimum" if is_waiting else ""
    lines.append(f"Model     {_release(model)}{why}")
    if has_frames:
        by_contrast = "none trained yet, so insects are found by their contrast"
        lines.append(f"Finder    {_release(facts['finder']) if facts['finder'] else by_contrast}")
    if (data or model) and not facts["remote"]:
        lines.append("Remote    none, so the releases are on this disk only")
    for title, counts in (("Files", facts["files"]), ("To review", facts["queues"])):
        if listed := [f"{count:,} {name}" for name, count in counts.items() if count]:
            lines.append(f"{title:9} {', '.join(listed)}")
    if answers := facts["is_better"]:
        lines += ["", *(f"Is the {kind} better? {answer}" for kind, answer in answers.items())]
    if facts["classes"]:
        lines += ["", *_class_table(facts["classes"])]
    problems = [f"Warning: {warning}" for warning in facts["warnings"]]
    if facts["gate"]:
        gate = GateResult.model_validate(facts["gate"])
        problems[:0] = [f"The gate failed. {check.sentence}" for check in gate.failures]
        problems += [f"Warning: {check.sentence}" for check in gate.warnings]
    return "\n".join(lines + (["", *problems] if problems else []))


def _last_run(facts: dict[str, Any] | None) -> str:
    if facts is None:
        return "none yet; start one with `pestline run`"
    run = Run.model_validate(facts)
    outcome = f"failed. {run.error}" if facts["state"] == "failed" else facts["state"]
    return f"{run.started.astimezone():%Y-%m-%d %H:%M}, {outcome}"


def _release(facts: dict[str, Any] | None) -> str:
    if facts is None:
        return "none released yet"
    release = Release.model_validate(facts)
    return f"{release.tag}: {release.summary}"


def _class_table(classes: dict[str, dict[str, int]]) -> list[str]:
    width = max(len("Class"), *map(len, classes))
    columns = [*SPLITS, "waiting"]
    rows = {
        label: [f"{counts[c]:,}" if counts[c] else "-" for c in columns]
        for label, counts in classes.items()
    }
    return [
        f"{label:{width}}" + "".join(f"{cell:>9}" for cell in cells)
        for label, cells in (("Class", columns), *rows.items())
    ]
