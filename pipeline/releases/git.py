"""Git, on the workspace's own files only."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

from pipeline.errors import PestlineError
from pipeline.workspace.paths import Workspace

_IDENTITY = {"user.name": "pestline", "user.email": "pestline@localhost"}


def git(workspace: Workspace, *arguments: str) -> str:
    result = _run(workspace, *arguments)
    if result.returncode:
        said = " ".join((result.stderr or result.stdout).split())
        raise PestlineError(f"git failed in {workspace.root}: {said}")
    return result.stdout


def succeeds(workspace: Workspace, *arguments: str) -> bool:
    return _run(workspace, *arguments).returncode == 0


def has_changes(workspace: Workspace) -> bool:
    status = ("--no-optional-locks", "status", "--porcelain", "--untracked-files=all")
    return bool(git(workspace, *status, "--", *_own_files(workspace)))


def commit(workspace: Workspace, message: str) -> None:
    """Whatever else a person has staged stays staged."""
    if has_changes(workspace):
        files = _own_files(workspace)
        with _writing(workspace) as identity:
            git(workspace, "add", "--force", "--", *files)
            git(workspace, *identity, "commit", "--quiet", "--message", message, "--", *files)


def tag(workspace: Workspace, name: str, message: str) -> None:
    with _writing(workspace) as identity:
        git(workspace, *identity, "tag", "--annotate", "--message", message, name)


def _own_files(workspace: Workspace) -> list[str]:
    paths = [
        *(workspace.stages, workspace.stage_lock, workspace.params, workspace.versions),
        *(workspace.taxonomy, workspace.decisions, workspace.accepted, workspace.rollback),
        *(workspace.metrics, workspace.git_ignore, workspace.dvc_ignore, workspace.dvc_config),
        *(workspace.evaluation, workspace.promotion, workspace.devices),
        *(workspace.finder_rollback, workspace.finder_metrics, workspace.finder_promotion),
        workspace.dvc_config.with_name(".gitignore"),
    ]
    return [workspace.relative(path) for path in paths if path.exists()]


@contextmanager
def _writing(workspace: Workspace) -> Iterator[list[str]]:
    """Yields options that name an author where git knows none.

    A git that is killed leaves lock files that stop every later one. If our marker is still
    there, they are ours, and safe to remove.
    """
    marker = workspace.locks / "git"
    if marker.exists():
        folder = workspace.root / git(workspace, "rev-parse", "--git-dir").strip()
        for lock in (*folder.glob("*.lock"), *folder.glob("refs/**/*.lock")):
            lock.unlink()
    workspace.write(marker, b"")
    try:
        yield [
            option
            for key, value in _IDENTITY.items()
            if not succeeds(workspace, "config", key)
            for option in ("-c", f"{key}={value}")
        ]
    finally:
        marker.unlink()


def _run(workspace: Workspace, *arguments: str) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            ["git", "-C", workspace.root, *arguments], capture_output=True, text=True, check=False
        )
    except FileNotFoundError:
        raise PestlineError("git is not on PATH: install it, then run again.") from None
