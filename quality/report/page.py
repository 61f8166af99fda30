"""Writes the morning report: is anything wrong, and what should I do?"""

import math
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from pyarrow import ArrowException

from pipeline.dataset.devices import Devices
from pipeline.dataset.evaluation import Evaluation
from pipeline.dataset.finder_scores import FinderEvaluation
from pipeline.dataset.gate_result import GateResult
from pipeline.dataset.manifest import read_manifest
from pipeline.errors import PestlineError
from pipeline.params import DatasetParams
from pipeline.releases.history import latest, releases
from pipeline.sightings.individuals import Census
from pipeline.sightings.state import SurveyState
from pipeline.store.index import Store
from pipeline.workspace.paths import Workspace
from pipeline.workspace.runs import Run
from quality.gate.params import ValidateParams
from quality.pages.render import render
from quality.report import sections
from quality.report.advice import advise, silence
from quality.report.seen import what_was_seen
from quality.report.standing import standing
from quality.review.sizes import QueueSizes


def write_report(workspace: Workspace, has_remote: bool) -> None:
    run, store = Run.load(workspace) or Run(), Store(workspace.store)
    manifest = _if_possible(lambda: read_manifest(workspace.manifest))
    kept = workspace.run_reports / run.started.strftime(sections.REPORT_NAME)
    parts: dict[str, Callable[[], Any]] = {
        "data": lambda: latest(workspace, "data"),
        "models": lambda: releases(workspace, "model"),
        "finder": lambda: latest(workspace, "finder"),
        "finder_evaluation": lambda: FinderEvaluation.find(workspace.finder_metrics),
        "standing": lambda: standing(workspace, run),
        "gate": lambda: GateResult.of_run(workspace, run),
        "evaluation": lambda: Evaluation.find(workspace.evaluation),
        "review": lambda: QueueSizes.find(workspace.queue_sizes),
        "minimum": lambda: DatasetParams.load(workspace).min_per_class,
        "silent_days": lambda: ValidateParams.load(workspace).silent_days,
        "survey": lambda: SurveyState.load(workspace),
        "alerts": lambda: SurveyState.load(workspace).recent_alerts(datetime.now(UTC)),
        "listed": lambda: Devices.load(workspace.devices),
        "seen": lambda: what_was_seen(
            Census.load(workspace), store, facts["listed"] or Devices(), facts["alerts"] or ()
        ),
        "earlier": lambda: sections.earlier_reports(workspace, kept),
        "last_arrival": lambda: sections.last_arrival(store),
    }
    from_manifest: dict[str, Callable[[], Any]] = {
        "arrivals": lambda: sections.arrivals(manifest, store, run),
        "classes": lambda: sections.classes(manifest),
        "frames": lambda: sections.frames(manifest),
        "devices": lambda: sections.devices(
            manifest, store, run, facts["silent_days"] or math.inf, facts["listed"] or Devices()
        ),
        "examples": lambda: sections.examples(manifest, store),
        "leaks": lambda: sections.given_leaks(manifest),
    }
    facts: dict[str, Any] = dict.fromkeys(from_manifest)
    for name, part in (parts if manifest is None else parts | from_manifest).items():
        facts[name] = _if_possible(part)
    run.silence = silence(run.started, facts)
    run.save(workspace)  # For `status`, which must answer without reading the store.
    facts |= {"name": workspace.root.name, "run": run, "advice": advise(run, has_remote, facts)}
    if facts["seen"]:
        workspace.write(workspace.latest_counts, facts["seen"].csv)
    for path, top in ((kept, "../"), (workspace.latest_report, "")):
        workspace.write(path, render("report.html", top=top, **facts))


def _if_possible(part: Callable[[], Any]) -> Any:
    """The report matters most when something is missing or damaged, so it does without that."""
    try:
        return part()
    except PestlineError, OSError, ValueError, ArrowException:
        return None
