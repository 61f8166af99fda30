"""The stages of `dvc.yaml`: as its commands run them, and as a night does."""

import os
from contextlib import chdir
from importlib import import_module

from pestline.cli import own_path
from pestline.runner import CrashError, Runner
from pipeline.errors import PassingError
from pipeline.versions import dvc
from pipeline.versions.formats import adopt_installed_versions
from pipeline.versions.lock import hold_for_stage
from pipeline.workspace import Workspace

MODULES = {
    "ingest": "pipeline.ingest.stage",
    "dedupe": "pipeline.dedupe.stage",
    "assemble": "pipeline.assemble.stage",
    "validate": "quality.validate",
    "train": "training.train",
    "evaluate": "training.evaluate",
    "promote": "training.promote",
}
_WITHIN_RUN = "PESTLINE_WITHIN_RUN"


def run_stage(workspace: Workspace, stage: str, within_run: bool = False) -> None:
    with hold_for_stage(workspace, within_run or _WITHIN_RUN in os.environ), chdir(workspace.root):
        if stage == "ingest":  # It always runs, and first, also under a bare `dvc repro`.
            from pestline.settings import check_settings

            adopt_installed_versions(workspace)
            check_settings(workspace)
        import_module(MODULES[stage]).run(workspace)


def reproduce(workspace: Workspace, stage: str, runner: Runner) -> bool:
    """Have DVC run one stage if it is out of date. True if it ran."""

    def run() -> None:
        runner.call(run_stage, workspace, stage, True)
        if stage == "ingest":  # It is idle while DVC copies the new shards.
            runner.preload(MODULES["dedupe"])

    shell = {"PATH": own_path(), _WITHIN_RUN: "1"}  # For a command that has been edited.
    try:
        return dvc.reproduce(workspace, stage, {f"pestline stage {stage}": run}, shell)
    except (CrashError, dvc.StageFailedError):
        raise PassingError(
            f"`{stage}` was stopped or crashed, perhaps for lack of memory or disk space "
            "(see the log above): run again, and it resumes."
        ) from None
