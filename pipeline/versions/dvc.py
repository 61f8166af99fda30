"""DVC, called in this process: starting it once a step would cost a second each time."""

import logging
from collections.abc import Callable, Iterator, Mapping
from configparser import ConfigParser
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

from pipeline.errors import PassingError, PestlineError
from pipeline.memory import locked_hashes
from pipeline.workspace import Workspace


class StageFailedError(Exception):
    """The stage's own command failed."""


def reproduce(
    workspace: Workspace,
    stage: str,
    functions: Mapping[str, Callable[[], None]],
    environment: Mapping[str, str],
) -> bool:
    """`dvc repro --single-item`. True if the stage ran.

    Where `functions` has the stage's command, that function runs in its place. DVC has no hook for
    this, and still does all else: it decides, locks, hashes and records.
    """
    from dvc.exceptions import ReproductionError
    from dvc.stage import run
    from dvc.stage.exceptions import StageCmdFailedError

    in_shell = run.cmd_run

    def run_command(stage: Any, **_: object) -> None:
        if function := functions.get(str(stage.cmd)):
            function()
        else:
            in_shell(stage, run_env=environment)

    if workspace.stage_lock.exists():
        workspace.write(workspace.stage_lock_backup, workspace.stage_lock.read_bytes())
    with _repo(workspace) as repo, patch.object(run, "cmd_run", run_command):
        try:
            ran = bool(repo.reproduce(stage, single_item=True))
        except ReproductionError as error:
            if isinstance(error.__cause__, StageCmdFailedError):
                raise StageFailedError from None
            raise error.__cause__ or error from None
    workspace.stage_lock_backup.unlink(missing_ok=True)
    return ran


def mend_lock(workspace: Workspace) -> None:
    """DVC writes `dvc.lock` in place, so a kill or a full disk in `reproduce` can cut it short."""
    backup = workspace.stage_lock_backup
    if not (backup.exists() and workspace.stage_lock.exists()):
        return
    try:
        outputs = locked_hashes(workspace.stage_lock.read_bytes()).keys()
    except PestlineError:
        outputs = {}.keys()
    if not outputs or not outputs >= locked_hashes(backup.read_bytes()).keys():
        backup.replace(workspace.stage_lock)


def checkout(workspace: Workspace, stages: list[str]) -> None:
    with _repo(workspace) as repo:
        repo.checkout(stages, force=True)


def record_outputs(workspace: Workspace, stages: list[str]) -> None:
    """Like `dvc commit` for the cached outputs alone. Without its inputs, a stage stays due."""
    with _repo(workspace) as repo, repo.lock:
        for name in stages:
            stage = repo.stage.get_target(name)
            stage.deps, stage.outs = [], [out for out in stage.outs if out.use_cache]
            stage.save(run_cache=False)
            stage.commit()
            stage.dump(update_pipeline=False)


def has_remote(workspace: Workspace) -> bool:
    config = ConfigParser(interpolation=None)
    config.read([workspace.dvc_config, workspace.dvc_config.with_name("config.local")])
    return config.has_option("core", "remote")


def add_remote(workspace: Workspace, uri: str) -> None:
    with _repo(workspace) as repo, repo.config.edit() as config:
        config["core"]["remote"] = "storage"
        config["remote"]["storage"] = {"url": uri}


def push(workspace: Workspace, stages: list[str]) -> None:
    """Push everything, and make sure of `stages`: DVC only warns of files that it cannot find."""
    with _repo(workspace) as repo:
        try:
            # DVC saves its list of what to push as it goes, and would trust one that a kill cut.
            repo.drop_data_index()
            repo.push()
            absent = repo.status(stages, cloud=True)
        except Exception as error:  # noqa: BLE001 - each kind of remote has errors of its own
            raise PassingError(
                f"`dvc push` failed ({_cause(error)}), so nothing was released: "
                "make the DVC remote reachable, and the next run finishes the release."
            ) from None
    if absent:
        raise PestlineError(
            f"The DVC remote lacks {min(absent)}, so nothing was released: "
            "run `dvc commit`, then run again."
        )


def fetch(workspace: Workspace, revision: str, path: Path, into: Path) -> None:
    """Copy the output at `path`, as it was at `revision`, from the cache or the remote."""
    from dvc.api import DVCFileSystem

    with _repo(workspace):
        try:
            files = DVCFileSystem(str(workspace.root), rev=revision)
            files.get(workspace.relative(path), str(into), recursive=True)
        except Exception as error:  # noqa: BLE001 - as in `push`
            raise PestlineError(
                f"{workspace.relative(path)} of {revision} is neither in DVC's cache nor to be had "
                f"from its remote ({_cause(error)}): check the remote with `dvc fetch --all-tags`."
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
        raise PassingError(f"Another `dvc` is using this workspace: {_cause(error)}") from None
    except DvcException as error:
        raise PestlineError(f"DVC stopped: {_cause(error)}") from None


def _cause(error: BaseException) -> str:
    cause = f"{error}: {error.__cause__}" if error.__cause__ else str(error)
    return " ".join(cause.split()) or type(error).__name__
