"""Git, on the workspace's own files only."""

import os
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from pipeline.errors import PestlineError
from pipeline.workspace.paths import Workspace

_IDENTITY = {"user.name": "pestline", "user.email": "pestline@localhost"}
_COMMIT = "commit", "--quiet", "--no-gpg-sign", "--only"
_FORMATS = r"^extensions\.(objectformat|refstorage)$"
_UNFINISHED = {
    "MERGE_HEAD": "merge",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}


def git(workspace: Workspace, *arguments: str, given: str = "") -> str:
    result = _run(workspace, *arguments, given=given)
    if result.returncode:
        said = " ".join((result.stderr or result.stdout).split())
        raise PestlineError(f"git failed in {workspace.root}: {said}")
    return result.stdout


def succeeds(workspace: Workspace, *arguments: str) -> bool:
    return _run(workspace, *arguments).returncode == 0


def start(workspace: Workspace) -> None:
    """A repository that DVC can read, whatever git's settings say of new ones."""
    if not (workspace.root / ".git").exists():
        init = "init", "--quiet", "--object-format=sha1"
        git(workspace, *init, "--initial-branch=main")
    elif succeeds(workspace, "config", "--get-regexp", _FORMATS, "sha256|reftable"):
        raise PestlineError(
            f"The git repository in {workspace.root} uses SHA-256 or reftable, which DVC cannot "
            "read: choose another folder."
        )


def clone(workspace: Workspace, bundle: Path) -> None:
    """All its branches and tags, with no file checked out."""
    git(workspace, "clone", "--quiet", "--bare", "--origin=origin", str(bundle), ".git")
    git(workspace, "--git-dir=.git", "config", "core.bare", "false")
    git(workspace, "remote", "remove", "origin")


def check_can_commit(workspace: Workspace) -> None:
    for mark, doing in _UNFINISHED.items():
        if (workspace.root / git(workspace, "rev-parse", "--git-path", mark).strip()).exists():
            raise PestlineError(
                f"A git {doing} is unfinished here, so a night could not be committed: "
                f"finish it with `git {doing} --continue`, or drop it with `git {doing} --abort`."
            )
    if not succeeds(workspace, "symbolic-ref", "--quiet", "HEAD"):
        raise PestlineError(
            "This checkout is on no branch, so a night's commits would be left behind: "
            "go back with `git switch main && dvc checkout`."
        )


def has_changes(workspace: Workspace) -> bool:
    status = ("--no-optional-locks", "status", "--porcelain", "--untracked-files=all")
    return bool(git(workspace, *status, "--", *_own_files(workspace)))


def commit(workspace: Workspace, message: str) -> None:
    """Whatever else a person has staged stays staged. Nobody is there to unlock a signing key."""
    if has_changes(workspace):
        files = _own_files(workspace)
        with _writing(workspace) as identity:
            git(workspace, "add", "--force", "--", *files)
            git(workspace, *identity, *_COMMIT, "--message", message, "--", *files)


def mark(workspace: Workspace, message: str) -> None:
    """A commit that changes no file."""
    with _writing(workspace) as identity:
        git(workspace, *identity, *_COMMIT, "--allow-empty", "--message", message)


def discard_changes(workspace: Workspace) -> None:
    with _writing(workspace):
        git(workspace, "reset", "--quiet", "--hard")


def restore_own_files(workspace: Workspace) -> None:
    with _writing(workspace):
        git(workspace, "checkout", "--quiet", "HEAD", "--", *_own_files(workspace))


def forget_unreachable(workspace: Workspace) -> None:
    """Deletes the commits that no branch or tag leads to, with all that only they hold."""
    with _writing(workspace):
        git(workspace, "reflog", "expire", "--expire=now", "--all")
        git(workspace, "gc", "--quiet", "--force", "--prune=now")


def update_refs(workspace: Workspace, refs: Mapping[str, str]) -> None:
    with _writing(workspace):
        lines = "".join(f"update {ref} {id_}\n" for ref, id_ in refs.items())
        git(workspace, "update-ref", "--stdin", given=lines)


def tag(workspace: Workspace, name: str, message: str) -> None:
    with _writing(workspace) as identity:
        git(workspace, *identity, "tag", "--annotate", "--no-sign", "--message", message, name)


def _own_files(workspace: Workspace) -> list[str]:
    paths = [
        *(workspace.stages, workspace.stage_lock, workspace.params, workspace.versions),
        *(workspace.taxonomy, workspace.decisions, workspace.accepted, workspace.rollback),
        *(workspace.metrics, workspace.git_ignore, workspace.dvc_ignore, workspace.dvc_config),
        *(workspace.evaluation, workspace.promotion, workspace.devices),
        *(workspace.finder_rollback, workspace.finder_metrics, workspace.finder_promotion),
        *(workspace.erased, workspace.dvc_config.with_name(".gitignore")),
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


def _run(
    workspace: Workspace, *arguments: str, given: str = ""
) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            ["git", "-C", workspace.root, *arguments],
            env=os.environ | {"GIT_DEFAULT_REF_FORMAT": "files"},
            input=given,
            capture_output=True,
            text=True,
            check=False,
        )
    except FileNotFoundError:
        raise PestlineError("git is not on PATH: install it, then run again.") from None
