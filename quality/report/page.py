"""Writes the morning report: is anything wrong, and what should I do?"""

from collections.abc import Callable
from typing import Any

from pyarrow import ArrowException

from pipeline.dataset.evaluation import Evaluation
from pipeline.dataset.finder_scores import FinderEvaluation
from pipeline.dataset.gate_result import GateResult
from pipeline.dataset.manifest import read_manifest
from pipeline.dataset.promotion import Promotion
from pipeline.errors import PestlineError
from pipeline.params import DatasetParams
from pipeline.releases.history import latest, releases
from pipeline.store.index import Store
from pipeline.workspace.paths import Workspace
from pipeline.workspace.runs import Run
from quality.gate.devices import device_health
from quality.gate.params import ValidateParams
from quality.pages.render import render
from quality.report import sections
from quality.report.advice import advise
from quality.review.sizes import QueueSizes


def write_report(workspace: Workspace, has_remote: bool) -> None:
    run, store = Run.load(workspace) or Run(), Store(workspace.store)
    manifest = _if_possible(lambda: read_manifest(workspace.manifest))
    parts: dict[str, Callable[[], Any]] = {
        "data": lambda: latest(workspace, "data"),
        "models": lambda: releases(workspace, "model"),
        "finder": lambda: latest(workspace, "finder"),
        "finder_evaluation": lambda: FinderEvaluation.find(workspace.finder_metrics),
        "finder_promotion": lambda: Promotion.find(workspace.finder_promotion),
        "gate": lambda: GateResult.load(workspace),
        "evaluation": lambda: Evaluation.find(workspace.evaluation),
        "promotion": lambda: Promotion.find(workspace.promotion),
        "review": lambda: QueueSizes.find(workspace.queue_sizes),
        "minimum": lambda: DatasetParams.load(workspace).min_per_class,
        "silent_days": lambda: ValidateParams.load(workspace).silent_days,
        "last_arrival": lambda: sections.last_arrival(store),
    }
    from_manifest: dict[str, Callable[[], Any]] = {
        "arrivals": lambda: sections.arrivals(manifest, store, run),
        "classes": lambda: sections.classes(manifest),
        "frames": lambda: sections.frames(manifest),
        "devices": lambda: device_health(manifest, store.index).reset_index().to_dict("records"),
        "examples": lambda: sections.examples(manifest, store),
        "leaks": lambda: sections.given_leaks(manifest),
    }
    facts = dict.fromkeys(from_manifest)
    for name, part in (parts if manifest is None else parts | from_manifest).items():
        facts[name] = _if_possible(part)
    advice = advise(run, has_remote, facts)
    page = render("report.html", name=workspace.root.name, run=run, advice=advice, **facts)
    workspace.write(workspace.run_reports / f"{run.started:%Y-%m-%dT%H-%M-%SZ}.html", page)
    workspace.write(workspace.latest_report, page)


def _if_possible(part: Callable[[], Any]) -> Any:
    """The report matters most when something is missing or damaged, so it does without that."""
    try:
        return part()
    except (PestlineError, OSError, ValueError, ArrowException):
        return None
