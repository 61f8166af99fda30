"""Frees what old models and finders take. No data release loses a photo.

`dvc pull` fails on a tag if any output in its `dvc.lock` is missing. So an old tag moves to a
commit of its own, which differs only in lacking them.
"""

from collections.abc import Collection, Mapping
from functools import cached_property
from itertools import chain
from typing import get_args

from pipeline.dataset.predictions import Predictions
from pipeline.releases import git
from pipeline.releases.backup import back_up
from pipeline.releases.history import Gone, Release, ReleaseKind, releases
from pipeline.releases.lines import LINES, trained_outputs
from pipeline.releases.losses import lost_releases
from pipeline.releases.objects import FOLDER, Objects, md5
from pipeline.releases.repository import Repository
from pipeline.workspace.dvc_state import Output, locked_hashes, outputs_in, with_outputs
from pipeline.workspace.paths import Workspace

_NO_FILES = Output(md5(b"[]") + FOLDER, 0, 0)


class Pruning:
    """The newest `keep` models and finders stay, and so do those that are `held`."""

    def __init__(self, workspace: Workspace, keep: int, held: Collection[str | None]) -> None:
        self._workspace = workspace
        self._repository, self._objects = Repository(workspace), Objects(workspace)
        self._no_predictions = Predictions.empty().to_bytes()
        made = {kind: releases(workspace, kind) for kind in get_args(ReleaseKind)}
        self._releases = list(chain(*made.values()))
        self._newest = {one.tag for own in made.values() for one in own[-keep:]}.union(held)
        staying = {one.hash for one in self._releases if one.tag in self._newest}
        self._going = {one.hash for one in self._releases if one.model} - staying
        self.models = [one for one in self._releases if one.hash in self._going and not one.gone]

    @cached_property
    def size(self) -> int:
        """In bytes, of what leaves the remote, or else the cache."""
        return self._objects.depots[-1].size(self._unneeded)

    def carry_out(self) -> None:
        unneeded = self._unneeded
        self._objects.write_listing({}, self._objects.depots)
        self._objects.write(self._no_predictions, self._objects.depots)
        refs = {release.ref: self._retagged(release) for release in self._releases}
        _retag(self._workspace, refs, "Prune old models")
        self._objects.remove(unneeded)

    @cached_property
    def _unneeded(self) -> set[str]:
        """Only files that some commit names as a model's, since others may share the remote."""
        workspace, objects = self._workspace, self._objects
        others = self._repository.refs().keys() - self._locks.keys()
        locks = self._repository.versions(workspace.stage_lock, others)
        locks |= {*self._locks.values(), workspace.stage_lock.read_bytes()}
        needed = objects.within(h for lock in locks for h in locked_hashes(lock).values())
        ever = self._repository.versions(workspace.stage_lock, self._repository.commits())
        paths = trained_outputs(workspace)
        trained = {h for lock in ever for h in outputs_in(workspace, lock, paths).values()}
        return objects.within(trained - needed) - needed

    @cached_property
    def _locks(self) -> dict[str, bytes]:
        """By each release's ref, its `dvc.lock` as it will be."""
        return {release.ref: self._without_models(release) for release in self._releases}

    def _without_models(self, release: Release) -> bytes:
        """An old release also loses the candidates that were refused, and their predictions."""
        workspace, empty = self._workspace, {}
        lock = self._repository.file(release.ref, workspace.stage_lock) or b""
        no_predictions = Output(md5(self._no_predictions), len(self._no_predictions))
        for line in LINES:
            own = outputs_in(workspace, lock, line.outputs(workspace))
            is_kept = release.tag in self._newest or release.kind == line.kind
            if not is_kept or self._going.intersection(own.values()):
                for path, hash_ in own.items():
                    empty[path] = _NO_FILES if hash_.endswith(FOLDER) else no_predictions
        return with_outputs(lock, empty)

    def _retagged(self, release: Release) -> str:
        commit, lock = self._repository.commit_of(release.ref), self._workspace.stage_lock
        if self._locks[release.ref] != self._repository.file(commit, lock):
            files = {lock: self._locks[release.ref]}
            commit = self._repository.child(commit, files, f"Keep {release.tag} without old models")
        if release in self.models:
            release = release.model_copy(update={"gone": Gone.PRUNED})
        return self._repository.moved(release.ref, commit, release)


def note_losses(workspace: Workspace) -> list[Release]:
    """Marks the releases that can no longer be restored, so that no report warns of them again."""
    repository, lost = Repository(workspace), lost_releases(workspace)
    refs = {
        one.ref: repository.moved(
            one.ref, repository.commit_of(one.ref), one.model_copy(update={"gone": Gone.LOST})
        )
        for one in lost
    }
    _retag(workspace, refs, "Note lost releases")
    return lost


def _retag(workspace: Workspace, refs: Mapping[str, str], message: str) -> None:
    """The commit keeps a clone that has the tags as they were from bringing them back."""
    repository = Repository(workspace)
    if not refs.items() <= repository.refs().items():
        git.mark(workspace, message)
        repository.point(refs)
    back_up(workspace)
