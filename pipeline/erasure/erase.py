"""Carries out a plan. Each step can be taken again, so a killed erasure is finished by the next."""

from pipeline.erasure.bequests import pass_on_decisions, pass_on_tracks
from pipeline.erasure.past import Past
from pipeline.erasure.plan import ErasurePlan
from pipeline.erasure.scrub import scrubbed
from pipeline.errors import PestlineError
from pipeline.releases import dvc, git
from pipeline.releases.backup import back_up
from pipeline.releases.depot import OWN_FOLDER, Depot
from pipeline.releases.release import DATA_STAGES, SURVEY, push
from pipeline.workspace.dvc_state import locked_hash
from pipeline.workspace.outputs import verify_output
from pipeline.workspace.paths import Workspace

_PROBE = f"{OWN_FOLDER}/may-delete"


def check_can_erase(workspace: Workspace) -> None:
    """What would stop it halfway, when no night can run."""
    if git.succeeds(workspace, "rev-parse", "--verify", "--quiet", "refs/stash"):
        raise PestlineError(
            "Git has stashed changes, which an erasure would lose: "
            "take them back with `git stash pop`, or drop them with `git stash clear`."
        )
    for folder in (workspace.store, workspace.links, workspace.gate, workspace.sightings):
        verify_output(workspace, folder)
    if remote := Depot.remote(workspace):
        remote.write(_PROBE, workspace.versions)
        remote.remove([_PROBE])


def erase(workspace: Workspace, plan: ErasurePlan) -> None:
    """From the stages' outputs, git, and DVC's cache and remote."""
    stages = _stages_with_outputs(workspace)
    if not plan.is_recorded:
        plan.erased.save(workspace)
        pass_on_decisions(workspace, plan)
        pass_on_tracks(workspace, plan)
        dvc.record_outputs(workspace, stages)  # A killed or failed night's work is rewritten too.
        git.commit(workspace, "Erase photos")
        plan.is_recorded = True
        workspace.write(workspace.erasure, plan.to_bytes())
    past = Past(workspace, plan)
    past.rewrite()
    git.restore_own_files(workspace)
    dvc.checkout(workspace, stages)
    if workspace.predictions.exists():
        predictions = workspace.predictions.read_bytes()
        workspace.write(workspace.predictions, scrubbed(predictions, plan, lambda same: same))
    push(workspace, stages)
    back_up(workspace)
    past.sweep()
    git.forget_unreachable(workspace)


def _stages_with_outputs(workspace: Workspace) -> list[str]:
    outputs = zip([*DATA_STAGES, SURVEY], workspace.data, strict=True)
    return [stage for stage, path in outputs if path.exists() or locked_hash(workspace, path)]
