"""The `validate` stage: the gate. A manifest that passes is what later nights build on."""

import pandas as pd

from pipeline.dataset.accepted import read_accepted
from pipeline.dataset.erased import Erased
from pipeline.dataset.gate_result import GateResult
from pipeline.dataset.manifest import (
    UNCLEAR,
    UNFETCHED,
    last_passed,
    manifest_hash,
    read_manifest,
    released_classes,
)
from pipeline.dataset.taxonomy import Taxonomy
from pipeline.errors import PestlineError
from pipeline.params import DatasetParams, IngestParams
from pipeline.progress import log
from pipeline.store.index import Store
from pipeline.workspace.outputs import OutputWriter
from pipeline.workspace.paths import Workspace
from pipeline.workspace.stage_versions import stage_version
from quality.gate import tables
from quality.gate.checkpoint import run_checkpoint
from quality.gate.devices import device_health
from quality.gate.params import ValidateParams
from quality.gate.rules import gate_rules


def run(workspace: Workspace) -> None:
    output = OutputWriter(workspace, workspace.gate)
    dataset = DatasetParams.load(workspace)
    rules = gate_rules(IngestParams.load(workspace), dataset, ValidateParams.load(workspace))
    with workspace.scratch() as scratch:
        checks = run_checkpoint(rules, _tables(workspace, dataset), scratch, workspace.data_docs)
    passed = not any(check.fails for check in checks)
    last = GateResult.load(workspace)
    result = GateResult(
        manifest=manifest_hash(workspace.manifest),
        passed=passed,
        checks=checks,
        passed_under=last.passed_under if last and not passed else stage_version("assemble"),
        passed_after=last.passed_after if last and not passed else Erased.load(workspace).count,
    )

    if result.passed:
        output.write(workspace.passed_manifest.name, workspace.manifest.read_bytes())
    output.write(workspace.gate_result.name, result.to_bytes())
    workspace.write(workspace.data_docs_result, result.to_bytes())
    for warning in result.warnings:
        log.warning("Warning: %s", warning.sentence)
    if not result.passed:
        raise PestlineError(" ".join(["The gate failed.", *(c.sentence for c in result.failures)]))
    log.info("validate: passed %d checks", len(checks) - len(result.warnings))


def _tables(workspace: Workspace, dataset: DatasetParams) -> dict[str, pd.DataFrame]:
    manifest, earlier = read_manifest(workspace.manifest), last_passed(workspace)
    taxonomy = Taxonomy.load(workspace.taxonomy)
    released, may_go = released_classes(earlier, taxonomy), GateResult.rules_have_changed(workspace)
    return {
        "photos": tables.photos(manifest),
        "usable": tables.usable(manifest),
        "groups": tables.groups(manifest),
        "classes": tables.classes(manifest, released, dataset.min_per_class, may_go),
        "waiting": tables.waiting(manifest),
        "arrivals": tables.arrivals(manifest, earlier, read_accepted(workspace)),
        "unclear": tables.flagged(manifest, UNCLEAR),
        "unfetched": tables.flagged(manifest, UNFETCHED),
        "retired": tables.retired(manifest, earlier),
        "devices": tables.devices(device_health(manifest, Store(workspace.store).index)),
        "held_out": tables.held_out(manifest, dataset.test_devices),
        "shares": tables.shares(manifest, earlier, taxonomy),
    }
