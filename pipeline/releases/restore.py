"""A whole workspace, from its remote alone. A restore that was stopped goes on where it was."""

import shutil
from pathlib import Path

from pipeline.errors import PestlineError
from pipeline.releases import dvc, git
from pipeline.releases.backup import check_may_release, fetch_bundle
from pipeline.releases.create import absolute
from pipeline.releases.depot import Depot
from pipeline.releases.repository import Repository
from pipeline.workspace.dvc_state import settings
from pipeline.workspace.lock import hold
from pipeline.workspace.outputs import verify_output
from pipeline.workspace.paths import Workspace


def restore(uri: str, root: Path) -> Workspace:
    workspace, remote = Workspace(root.resolve()), Depot.at(absolute(uri))
    is_begun = workspace.restoring.exists()
    if not is_begun and root.exists() and (root.is_file() or _has_files(workspace)):
        _check_is_restored(workspace, remote)
        return workspace
    try:
        with hold(workspace, finishing=workspace.restoring):
            if not (workspace.root / ".git").exists():
                _clone(workspace, remote)
            git.discard_changes(workspace)
            if _remote_of(workspace) != remote.uri:
                dvc.add_remote(workspace, remote.uri)
            if _had_another(workspace, remote.uri):  # So that `dvc pull` works on those tags too.
                dvc.add_remote(workspace, remote.uri, "local")
            dvc.pull(workspace)
            workspace.restoring.unlink()
    finally:
        if not _has_files(workspace):
            shutil.rmtree(workspace.private)
    return workspace


def _check_is_restored(workspace: Workspace, remote: Depot) -> None:
    """A restore may be stopped just as it ends. A folder that is in use is never changed."""
    if not ((workspace.root / ".git").exists() and _remote_of(workspace) == remote.uri):
        raise PestlineError(f"{workspace.root} is not empty: choose another folder.")
    check_may_release(workspace)
    verify_output(workspace, workspace.store)


def _clone(workspace: Workspace, remote: Depot) -> None:
    with workspace.scratch() as scratch:
        fetch_bundle(remote, scratch / "history.bundle")
        git.clone(Workspace(scratch), scratch / "history.bundle")
        workspace.write(workspace.restoring, b"")
        (scratch / ".git").rename(workspace.root / ".git")


def _has_files(workspace: Workspace) -> bool:
    return any(path != workspace.private for path in workspace.root.iterdir())


def _had_another(workspace: Workspace, uri: str) -> bool:
    repository = Repository(workspace)
    versions = repository.versions(workspace.dvc_config, repository.refs())
    return any(uri.encode() not in version for version in versions)


def _remote_of(workspace: Workspace) -> str | None:
    own = settings(workspace)
    return own["remote"].get(own["core"].get("remote"), {}).get("url", "").rstrip("/") or None
