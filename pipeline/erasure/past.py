"""Rewrites every commit and release, so that each names scrubbed files alone.

The old files go last. Until then each step gives the same result when it is taken again.
"""

from functools import cache, partial
from pathlib import Path

from pipeline.dataset.devices import without_devices
from pipeline.dataset.manifest import read_manifest
from pipeline.erasure.plan import ErasurePlan
from pipeline.erasure.scrub import (
    may_need_scrubbing,
    scrubbed,
    scrubbed_accepted,
    scrubbed_evaluation,
)
from pipeline.progress import progress
from pipeline.releases.depot import Depot, name_of
from pipeline.releases.history import Release, releases
from pipeline.releases.objects import FOLDER, Objects, md5
from pipeline.releases.release import data_facts
from pipeline.releases.repository import Repository
from pipeline.workspace.dvc_state import Output, listing_in, locked_hashes, outputs_in, with_outputs
from pipeline.workspace.paths import Workspace


class Past:
    def __init__(self, workspace: Workspace, plan: ErasurePlan) -> None:
        self._workspace, self._plan = workspace, plan
        self._repository, self._objects = Repository(workspace), Objects(workspace)
        self._held = {depot: depot.hashes() for depot in self._objects.depots}
        self._scrubbed = cache(self._scrub)

    def rewrite(self) -> None:
        with progress("rewrite releases", len(list(self._repository.commits()))) as advance:

            def changes(commit: str) -> dict[Path, bytes]:
                advance(1)
                return self._changes(commit)

            commits = self._repository.rewritten(changes)
        data = {one.ref: self._release(one) for one in releases(self._workspace, "data")}
        self._repository.point(
            {
                ref: self._repository.moved(
                    ref, commits[self._repository.commit_of(ref)], data.get(ref)
                )
                for ref in self._repository.refs()
            }
        )

    def sweep(self) -> None:
        """Deletes what no commit names and holds something erased. A killed night leaves such."""
        locks = self._repository.versions(self._workspace.stage_lock, self._repository.commits())
        named = self._objects.within(h for lock in locks for h in locked_hashes(lock).values())
        loose: dict[str, Depot] = {}
        for depot in reversed(self._objects.depots):
            depot.remove_halves()
            loose |= dict.fromkeys(depot.hashes() - named, depot)
        files = {hash_ for hash_, depot in loose.items() if self._is_stale(depot, hash_)}
        folders = {one for one in loose if one not in files and files & self._objects.within([one])}
        self._objects.remove(files | folders)

    def _changes(self, commit: str) -> dict[Path, bytes]:
        workspace, files = self._workspace, {}
        in_git = {
            workspace.evaluation: partial(scrubbed_evaluation, plan=self._plan),
            workspace.accepted: partial(scrubbed_accepted, plan=self._plan),
            workspace.devices: partial(without_devices, names=self._plan.unlisted),
        }
        for path, scrub in in_git.items():
            if (data := self._repository.file(commit, path)) and (left := scrub(data)) != data:
                files[path] = left
        if lock := self._repository.file(commit, workspace.stage_lock):
            stored = outputs_in(workspace, lock, [*workspace.data, workspace.predictions])
            outputs = {path: self._scrubbed(hash_) for path, hash_ in stored.items()}
            for name in outputs_in(workspace, lock, files):
                data = files[workspace.root / name]
                outputs[name] = Output(md5(data), len(data))
            files[workspace.stage_lock] = with_outputs(lock, outputs)
        return files

    def _release(self, release: Release) -> Release:
        hash_ = self._renamed(release.hash)
        if hash_ == release.hash or (data := self._objects.read(hash_)) is None:
            return release
        return release.model_copy(update={"hash": hash_, **data_facts(read_manifest(data))})

    def _scrub(self, hash_: str) -> Output:
        """It is put wherever the old one is. One that has been lost stays as it is."""
        depots = [depot for depot, held in self._held.items() if hash_ in held]
        if not depots or (data := self._objects.read(hash_)) is None:
            return Output(hash_)
        if hash_.endswith(FOLDER):
            files = listing_in(data)
            new = {name: self._renamed(own) for name, own in files.items()}
            return Output(hash_ if new == files else self._objects.write_listing(new, depots))
        left = scrubbed(data, self._plan, self._renamed)
        return (
            Output(hash_) if left == data else Output(self._objects.write(left, depots), len(left))
        )

    def _renamed(self, hash_: str) -> str:
        return self._scrubbed(hash_).md5

    def _is_stale(self, depot: Depot, hash_: str) -> bool:
        with depot.open(name_of(hash_)) as file:
            if not (file and may_need_scrubbing(file)):
                return False
            file.seek(0)
            data = file.read()
        return scrubbed(data, self._plan, lambda same: same) != data
