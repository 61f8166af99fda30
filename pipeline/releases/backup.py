"""The workspace's git history, kept in the DVC remote as a bundle.

With it the remote holds everything, and it settles which checkout may release: one that has all
that the bundle has.
"""

import re
from itertools import takewhile
from pathlib import Path
from typing import get_args

from pipeline.errors import PestlineError
from pipeline.releases import git
from pipeline.releases.depot import OWN_FOLDER, Depot
from pipeline.releases.history import ReleaseKind, all_releases
from pipeline.workspace.paths import Workspace

BUNDLE = f"{OWN_FOLDER}/history-1.bundle"  # The number is the format's.
_RELEASE = re.compile(rf"refs/tags/({'|'.join(get_args(ReleaseKind))})-v\d+")

Refs = dict[str, str]  # What `HEAD` and each branch and tag point at.


def back_up(workspace: Workspace) -> None:
    all_releases(workspace)  # Or somebody's own tag of such a name could never be deleted again.
    remote = Depot.remote(workspace)
    if remote and _checked_refs(workspace, remote) != _own_refs(workspace):
        with workspace.scratch() as scratch:
            bundle = scratch / "history.bundle"
            git.git(workspace, "bundle", "create", str(bundle), "HEAD", "--branches", "--tags")
            remote.write(BUNDLE, bundle)


def check_may_release(workspace: Workspace) -> None:
    """Any other checkout would release the same names again, with other splits."""
    if remote := Depot.remote(workspace):
        _checked_refs(workspace, remote)


def check_unused(remote: Depot) -> None:
    if _kept_refs(remote):
        raise PestlineError(
            f"{remote.title} belongs to another workspace: choose another remote, "
            f"or bring that workspace back with `pestline restore {remote.uri} DIR`."
        )


def fetch_bundle(remote: Depot, into: Path) -> None:
    if (data := remote.read(BUNDLE)) is None:
        raise PestlineError(
            f"{remote.title} holds no workspace, as there is no {BUNDLE} in it: name the remote "
            "of one that has run a night."
        )
    into.write_bytes(data)


def _checked_refs(workspace: Workspace, remote: Depot) -> Refs:
    if git.git(workspace, "rev-parse", "--is-shallow-repository").strip() == "true":
        raise PestlineError(
            "This is a shallow clone, which lacks the earlier releases: "
            "fetch them with `git fetch --unshallow --tags`."
        )
    theirs = _kept_refs(remote)
    restore = f"make a whole workspace with `pestline restore {remote.uri} DIR`"
    if theirs and not _has_had(workspace, theirs["HEAD"]):
        raise PestlineError(
            f"{remote.title} holds work that this checkout lacks, so it may not release there: "
            f"run the nights where that work was done, or {restore}."
        )
    if lacking := set(filter(_RELEASE.fullmatch, theirs)) - _own_refs(workspace).keys():
        raise PestlineError(
            f"This checkout lacks the tag {min(lacking).removeprefix('refs/tags/')}, which has "
            f"been released: fetch it with `git fetch --tags`, or {restore}."
        )
    return theirs


def _kept_refs(remote: Depot) -> Refs:
    """A bundle opens with its version, a line for each, and an empty line."""
    with remote.open(BUNDLE) as file:
        if file is None:
            return {}
        header = [line.decode(errors="replace") for line in takewhile(bytes.strip, file)]
    refs = _as_refs(header[1:])
    if "HEAD" not in refs:
        raise PestlineError(
            f"{remote.uri}/{BUNDLE} is damaged: delete it, and the next night writes it again."
        )
    return refs


def _has_had(workspace: Workspace, commit: str) -> bool:
    """A rebase or an erasure gives commits other names, but the checkout has still been there."""
    if git.succeeds(workspace, "merge-base", "--is-ancestor", commit, "HEAD"):
        return True
    return commit in git.git(workspace, "rev-list", "--walk-reflogs", "HEAD").split()


def _own_refs(workspace: Workspace) -> Refs:
    return _as_refs(git.git(workspace, "show-ref", "--head", "--heads", "--tags").splitlines())


def _as_refs(lines: list[str]) -> Refs:
    return {name: id_ for id_, _, name in (line.strip().partition(" ") for line in lines)}
