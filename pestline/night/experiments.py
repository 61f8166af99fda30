"""`dvc exp run`: it trains and evaluates on the data set as it stands, and changes nothing in use.

DVC runs every stage of `dvc.yaml` in an experiment too, so the others stand still here.
"""

import os
from pathlib import Path

from ruamel.yaml import YAML

from pipeline.dataset.promotion import Promotion
from pipeline.errors import PestlineError
from pipeline.params import read_params
from pipeline.progress import log
from pipeline.releases.git import git
from pipeline.releases.lines import LINES
from pipeline.releases.release import SURVEY
from pipeline.workspace.paths import Workspace

_BASELINE, _ROOT = "DVC_EXP_BASELINE_REV", "DVC_ROOT"  # DVC sets these.
_PROMOTING = {line.stages[-1]: line for line in LINES}
_STANDING_STILL = {"ingest", "assemble", *_PROMOTING, SURVEY}
_DATA_SECTIONS = ("sources", "ingest", "dataset")


def stands_still(stage: str) -> bool:
    return _BASELINE in os.environ and stage in _STANDING_STILL


def stand_still(workspace: Workspace, stage: str) -> None:
    """Leaves the outputs that DVC expects."""
    if stage == "ingest":
        _check_data_is_unchanged(workspace)
        _share_features(workspace)
    elif stage == SURVEY:
        workspace.sightings.mkdir(parents=True, exist_ok=True)
    elif line := _PROMOTING.get(stage):
        line.current(workspace).mkdir(parents=True, exist_ok=True)
        reason = "It was an experiment. The next night judges what params.yaml then gives."
        promotion = Promotion(promoted=False, reason=reason, is_experiment=True)
        workspace.write(line.promotion(workspace), promotion.to_bytes())
    log.info("%s: left out of an experiment", stage)


def end_experiments(workspace: Workspace) -> None:
    """`dvc.lock` has an experiment's promotion as done. Without its report, it is due again."""
    for line in LINES:
        if line.ends_in_an_experiment(workspace):
            line.promotion(workspace).unlink()


def _check_data_is_unchanged(workspace: Workspace) -> None:
    if not workspace.passed_manifest.exists():
        raise PestlineError(
            "An experiment needs a data set: make one with `pestline run --until validate`."
        )
    committed = git(workspace, "show", f"{os.environ[_BASELINE]}:./{workspace.params.name}")
    before, now = YAML(typ="safe", pure=True).load(committed), read_params(workspace)
    for section in _DATA_SECTIONS:
        if before.get(section) != now.get(section):
            raise PestlineError(
                f"An experiment keeps the data set as it is, so it cannot change `{section}` in "
                "params.yaml: undo that, or have `pestline run` release the new data set first."
            )


def _share_features(workspace: Workspace) -> None:
    """With `--temp` or `--queue` it runs in a copy, which would extract them all again."""
    home = Workspace(Path(os.environ[_ROOT]))
    if not workspace.features.exists() and home.features.exists():
        workspace.features.parent.mkdir(parents=True, exist_ok=True)
        workspace.features.symlink_to(home.features)
