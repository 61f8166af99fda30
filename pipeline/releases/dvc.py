"""DVC's commands, called in this process: starting DVC once a step would cost a second each time.

Each is the method of `dvc.repo.Repo` that the command of that name calls.
"""

import logging
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from typing import Any

from pipeline.errors import PassingError, PestlineError
from pipeline.releases import dvc_internals
from pipeline.workspace.paths import Workspace


class StageFailedError(Exception):
    """The stage's own command failed."""


def reproduce(workspace: Workspace, stage: str, force: bool = False) -> bool:
    """`dvc repro --single-item`. True if the stage ran."""
    from dvc.exceptions import ReproductionError
    from dvc.stage.exceptions import StageCmdFailedError

    if workspace.stage_lock.exists():
        workspace.write(workspace.stage_lock_backup, workspace.stage_lock.read_bytes())
    with _repo(workspace) as repo:
        try:
            ran = bool(repo.reproduce(stage, single_item=True, force=force))
        except ReproductionError as error:
            if isinstance(error.__cause__, StageCmdFailedError):
                raise StageFailedError from None
            raise error.__cause__ or error from None
    workspace.stage_lock_backup.unlink(missing_ok=True)
    return ran


def checkout(workspace: Workspace, stages: list[str]) -> None:
    with _repo(workspace) as repo:
        repo.checkout(stages, force=True)


def record_outputs(workspace: Workspace, stages: list[str]) -> None:
    """Like `dvc commit` for the cached outputs alone. Without its inputs, a stage stays due."""
    with _repo(workspace) as repo:
        dvc_internals.record_outputs(repo, stages)


def add_remote(workspace: Workspace, uri: str, level: str = "repo") -> None:
    with _repo(workspace) as repo, repo.config.edit(level) as config:
        config["core"]["remote"] = "storage"
        config["remote"]["storage"] = {"url": uri}


def push(workspace: Workspace, stages: list[str]) -> None:
    """Push everything, and make sure of `stages`: DVC only warns of files that it cannot find."""
    with _repo(workspace) as repo:
        try:
            dvc_internals.forget_what_to_push(repo)
            repo.push()
            absent = repo.status(stages, cloud=True)
        except Exception as error:  # noqa: BLE001 - each kind of remote has errors of its own
            raise PassingError(
                f"`dvc push` failed ({cause(error)}), so nothing was released: "
                "make the DVC remote reachable, and the next run finishes the release."
            ) from None
    if absent:
        raise PestlineError(
            f"The DVC remote lacks {min(absent)}, so nothing was released: "
            "run `dvc commit`, then run again."
        )


def pull(workspace: Workspace) -> None:
    with _repo(workspace) as repo:
        try:
            repo.pull(force=True)
        except Exception as error:  # noqa: BLE001 - as in `push`
            raise PassingError(
                f"`dvc pull` failed ({cause(error)}): make the DVC remote reachable, and run again."
            ) from None


@contextmanager
def _repo(workspace: Workspace) -> Iterator[Any]:
    from dvc.exceptions import DvcException
    from dvc.lock import LockError
    from dvc.repo import Repo

    for name in ("dvc", "dvc_data", "dvc_objects"):
        logging.getLogger(name).handlers.clear()  # Their errors come as exceptions, too.
        logging.getLogger(name).addHandler(logging.NullHandler())
    try:
        with chdir(workspace.root), Repo() as repo:
            yield repo
    except LockError as error:
        raise PassingError(f"Another `dvc` is using this workspace: {cause(error)}") from None
    except DvcException as error:
        raise PestlineError(f"DVC stopped: {cause(error)}") from None


def cause(error: BaseException) -> str:
    text = f"{error}: {error.__cause__}" if error.__cause__ else str(error)
    return " ".join(text.split()) or type(error).__name__
