"""Frees what old models and finders take. No data release loses a photo.

`dvc pull` fails on a tag if any output in its `dvc.lock` is missing. So an old tag moves to a
commit of its own, which differs only in having no model.
"""

from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from typing import get_args

from pipeline.dataset.predictions import Predictions
from pipeline.releases import git
from pipeline.releases.backup import back_up
from pipeline.releases.history import Gone, Release, ReleaseKind, releases
from pipeline.releases.losses import lost_releases
from pipeline.releases.objects import FOLDER, Objects, md5
from pipeline.releases.repository import Repository
from pipeline.workspace.dvc_state import Output, locked_hashes, outputs_in, with_outputs
from pipeline.workspace.paths import Workspace

_NO_FILES = Output(md5(b"[]") + FOLDER, 0, 0)


class Pruning:
    """The newest `keep` releases of each kind stay whole, and so do those that are `held`."""

    def __init__(self, workspace: Workspace, keep: int, held: Collection[str | None]) -> None:
        self._workspace = workspace
        self._repository, self._objects = Repository(workspace), Objects(workspace)
        old = (one for kind in get_args(ReleaseKind) for one in releases(workspace, kind)[:-keep])
        self._old = [release for release in old if release.tag not in held]
        self._no_predictions = Predictions.empty().to_bytes()
        self.models = [release for release in self._old if release.model and not release.gone]

    @cached_property
    def size(self) -> int:
        """In bytes, of what leaves the remote, or else the cache."""
        return self._objects.depots[-1].size(self._unneeded)

    def carry_out(self) -> None:
        unneeded = self._unneeded
        self._objects.write_listing({}, self._objects.depots)
        self._objects.write(self._no_predictions, self._objects.depots)
        refs = {release.ref: self._without_models(release) for release in self._old}
        _retag(self._workspace, refs, "Prune old models")
        self._objects.remove(unneeded)

    @cached_property
    def _unneeded(self) -> set[str]:
        """Only files that some commit names as a model's, since others may share the remote."""
        staying = self._repository.refs().keys() - {release.ref for release in self._old}
        locks = {*self._locks(staying), self._workspace.stage_lock.read_bytes()}
        needed = self._objects.within(h for lock in locks for h in locked_hashes(lock).values())
        needed |= {_NO_FILES.md5, md5(self._no_predictions)}
        ever = self._locks(self._repository.commits())
        trained = {hash_ for lock in ever for hash_ in self._trained(lock).values()}
        return self._objects.within(trained - needed) - needed

    def _without_models(self, release: Release) -> str:
        commit = self._repository.commit_of(release.ref)
        (lock,) = self._locks([commit])
        no_predictions = Output(md5(self._no_predictions), len(self._no_predictions))
        empty = {
            path: _NO_FILES if hash_.endswith(FOLDER) else no_predictions
            for path, hash_ in self._trained(lock).items()
        }
        if (emptied := with_outputs(lock, empty)) != lock:
            files = {self._workspace.stage_lock: emptied}
            commit = self._repository.child(commit, files, f"Keep {release.tag} without models")
        if release in self.models:
            release = release.model_copy(update={"gone": Gone.PRUNED})
        return self._repository.moved(release.ref, commit, release)

    def _locks(self, commits: Iterable[str]) -> set[bytes]:
        locks = (self._repository.file(one, self._workspace.stage_lock) for one in commits)
        return set(filter(None, locks))

    def _trained(self, lock: bytes) -> dict[str, str]:
        return outputs_in(self._workspace, lock, self._workspace.trained)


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
