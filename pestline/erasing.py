"""`pestline erase`: the erasure itself, and then all that was made from the photos."""

import shutil
from collections.abc import Callable
from pathlib import Path

from pestline.night.runner import Runner
from pestline.night.steps import finish
from pipeline.erasure.choosing import ErasureRequest, plan_erasure
from pipeline.erasure.erase import check_can_erase, erase
from pipeline.erasure.plan import ErasurePlan
from pipeline.erasure.preview import preview
from pipeline.releases.release import check_may_rewrite
from pipeline.releases.upgrade import record_empty_outputs, upgrade
from pipeline.workspace.lock import hold
from pipeline.workspace.paths import Workspace
from pipeline.workspace.runs import Run
from quality.review.app.collecting import collect
from quality.review.app.forgetting import forget_review, review_kept_closed
from training.data.feature_files import erase_features


def run_erasure(
    workspace: Workspace, request: ErasureRequest | None, confirm: Callable[[str], None]
) -> bool:
    """First any that is unfinished. `confirm` raises to say no. False if nothing was to do."""
    with hold(workspace, finishing=workspace.erasure):
        if unfinished := ErasurePlan.find(workspace.erasure):
            with review_kept_closed(workspace):
                _carry_out(workspace, unfinished)
        plan = None
        if request:
            check_may_rewrite(workspace)
            check_can_erase(workspace)
            collect(workspace)
            with review_kept_closed(workspace):
                if plan := plan_erasure(workspace, request):
                    confirm("\n".join(preview(workspace, plan)))
                    upgrade(workspace)
                    record_empty_outputs(workspace)
                    workspace.write(workspace.erasure, plan.to_bytes())
                    _carry_out(workspace, plan)
        if unfinished or plan:
            with Runner() as runner:
                finish(workspace, runner)
    return bool(unfinished or plan)


def _carry_out(workspace: Workspace, plan: ErasurePlan) -> None:
    forget_review(workspace, plan.gone)
    erase(workspace, plan)
    erase_features(workspace, plan.gone)
    _scrub_run(workspace, plan)
    for path in _made_from_photos(workspace):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
    workspace.erasure.unlink()


def _scrub_run(workspace: Workspace, plan: ErasurePlan) -> None:
    if run := Run.load(workspace):
        for step in run.steps.values():
            step.error = step.error and plan.withheld(step.error)
        run.training_fault = run.training_fault and plan.withheld(run.training_fault)
        run.silence, run.approval = [], None  # What waits for approval has learnt from them.
        run.save(workspace)


def _made_from_photos(workspace: Workspace) -> list[Path]:
    return [
        *(workspace.latest_report, workspace.latest_counts, workspace.run_reports),
        *(workspace.data_docs, workspace.explanations, workspace.folder_scores),
        *(workspace.checkpoints, workspace.staging, workspace.stage_lock_backup),
        *workspace.airflow_home.glob("logs/dag_id=*"),
    ]
