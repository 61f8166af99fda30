"""What `dvc.yaml` runs, and how a stage's error gets past DVC to the run that asked for it."""

import json
import os
import sys
from importlib import import_module
from pathlib import Path

from pipeline.errors import PassingError, PestlineError, explained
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
_FAILURE_FILE = "PESTLINE_FAILURE_FILE"


def run_stage(workspace: Workspace, stage: str) -> None:
    """The stage itself, as DVC calls it."""
    failure_file = os.environ.get(_FAILURE_FILE)
    try:
        with hold_for_stage(workspace, within_run=failure_file is not None):
            if stage == "ingest":  # It always runs, and first, also under a bare `dvc repro`.
                from pestline.settings import check_settings

                adopt_installed_versions(workspace)
                check_settings(workspace)
            import_module(MODULES[stage]).run(workspace)
    except Exception as error:
        if failure_file is None or (failure := explained(error)) is None:
            raise
        Path(failure_file).write_text(json.dumps([str(failure), failure.exit_code]))
        raise SystemExit(failure.exit_code) from None


def reproduce(workspace: Workspace, stage: str) -> bool:
    """Have DVC run one stage if it is out of date. True if it ran."""
    with workspace.scratch() as scratch:
        failure_file = scratch / "failure.json"
        failure_file.touch()
        # DVC's commands must find this very pestline, whether or not its environment is active.
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
        os.environ.update({"PATH": path, _FAILURE_FILE: str(failure_file)})
        try:
            return dvc.reproduce(workspace, stage)
        except dvc.StageFailedError:
            raise _failure(stage, failure_file.read_text()) from None
        finally:
            del os.environ[_FAILURE_FILE]


def _failure(stage: str, reported: str) -> PestlineError:
    if not reported:
        return PassingError(
            f"`{stage}` was stopped or crashed, perhaps for lack of memory or disk space "
            "(see the log above): run again, and it resumes."
        )
    message, exit_code = json.loads(reported)
    return (PassingError if exit_code == PassingError.exit_code else PestlineError)(message)
