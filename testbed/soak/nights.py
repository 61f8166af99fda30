"""The soak itself, and what must hold after each of its nights."""

import random
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pestline.erasing import run_erasure
from pipeline.dataset.decisions import Action, Decision, read_decisions, record
from pipeline.dataset.manifest import included
from pipeline.erasure.choosing import ErasureRequest
from pipeline.errors import PestlineError
from pipeline.releases import dvc
from pipeline.releases.history import Release, all_releases
from pipeline.releases.restore import restore
from pipeline.store.index import Store
from pipeline.workspace.outputs import OutputWriter
from pipeline.workspace.runs import Run
from testbed.bucket import WatchedBucket
from testbed.site import BEETLE, HOPPER, MOTH, Site
from testbed.soak.killing import Killer
from testbed.soak.uploader import FRAMES, Uploader
from testbed.traces import files_in, likenesses, traces

_REMOTE = "dvc"
_FOLDERS = {"model": "models/current", "finder": "models/finder"}


@dataclass(frozen=True)
class Calendar:
    """Each is done on every so many nights."""

    nights: int
    train: int
    erase: int
    prune: int
    restore: int


class Soak:
    def __init__(self, bucket: WatchedBucket, folder: Path) -> None:
        self._bucket, self._folder, self._rng = bucket, folder, random.Random(0)
        self.uploader, self.killer = Uploader(bucket, self._rng), Killer(self._rng)
        self.site = self._create("disturbed", bucket.uri(_REMOTE))
        self._calm = self._create("calm", None)
        self._splits: dict[str, str] = {}
        self._erased: set[str] = set()  # Keys.
        self._keys: dict[str, dict[str, set[str]]] = {}  # By tag and id.
        self._needles: set[bytes] = set()
        self._decisions = 0
        self.released: dict[str, dict[str, object]] = {}  # By tag, its photos or its files.

    def faults(self, calendar: Calendar) -> Iterator[str]:
        for night in range(1, calendar.nights + 1):
            grower = f"grower{chr(ord('a') + (night - 1) // calendar.erase)}"
            self.uploader.night(night - 1, grower)
            self.killer.night(self.site, trains=night % calendar.train == 0, kills=1)
            yield from (f"night {night}: {fault}" for fault in self._faults_of_a_night())
            if night % calendar.erase == 0:
                self._erase(grower)
            if night % calendar.prune == 0:
                self.killer.command(self.site, "prune", "--keep", "2", kills=1)
            if night % calendar.restore == 0:
                self._lose_the_machine()
            self._decide()
        yield from self._faults_of_the_releases()
        everything = [*files_in(self.site.root), *self.remote_files()]
        yield from (f"{name} holds what was erased" for name in traces(self._needles, everything))

    def remote_files(self) -> Iterator[tuple[str, bytes]]:
        client, name = self._bucket.client, self._bucket.name
        pages = client.get_paginator("list_objects_v2").paginate(Bucket=name, Prefix=_REMOTE)
        for key in pages.search("Contents[].Key"):
            yield key, client.get_object(Bucket=name, Key=key)["Body"].read()

    def _create(self, name: str, remote: str | None) -> Site:
        site = Site.create(self._folder / name, remote, uri=self._bucket.uri("uploads"))
        site.set_params(sources={FRAMES: {"uri": self._bucket.uri(FRAMES), "kind": "frames"}})
        return site

    def _faults_of_a_night(self) -> Iterator[str]:
        site, calm, manifest = self.site, self._calm, self.site.manifest()
        calm.assemble()
        gate = OutputWriter(calm.workspace, calm.workspace.gate)
        gate.write(calm.workspace.passed_manifest.name, calm.workspace.manifest.read_bytes())
        files = manifest[manifest.crop_of.isna()]
        splits = manifest.dropna(subset="split").set_index("id").split.to_dict()
        checks = {
            "the manifest differs from the undisturbed one": manifest.equals(calm.manifest()),
            "the files differ": set(zip(files.key, files.id, strict=True)) == self.uploader.ever,
            "a photo changed split": self._splits.items() <= splits.items(),
            "a decision is lost": len(read_decisions(site.workspace)) >= self._decisions,
        }
        yield from (fault for fault, holds in checks.items() if not holds)
        yield from (Run.load(site.workspace) or Run()).upkeep
        self._splits = splits
        for release in all_releases(site.workspace):
            if release.tag not in self.released:
                self.released[release.tag] = _contents(site, release)
                self._keys[release.tag] = manifest.groupby("id").key.agg(set).to_dict()

    def _decide(self) -> None:
        photo = self._rng.choice(included(self.site.manifest()).id.tolist())
        action, label = self._rng.choice(
            [(Action.REJECT, None), *((Action.RELABEL, own) for own in (BEETLE, HOPPER, MOTH))]
        )
        for site in (self.site, self._calm):
            record(site.workspace, [Decision(id=photo, action=action, label=label, who="soak")])
        self._decisions += 1

    def _erase(self, grower: str) -> None:
        manifest = self.site.manifest()
        keys = manifest.key[manifest.key.str.contains(grower)].tolist()
        self._needles |= {grower.encode(), *likenesses(self.site, keys)}
        self.killer.command(self.site, "erase", "--device", grower, "--yes", kills=2)
        run_erasure(self._calm.workspace, ErasureRequest(device=grower), lambda _: None)
        self.uploader.forget(grower)
        self._erased.update(keys)
        others = set(manifest.id[~manifest.key.isin(keys)])
        self._splits = {id_: split for id_, split in self._splits.items() if id_ in others}

    def _lose_the_machine(self) -> None:
        shutil.rmtree(self.site.root)
        words = "restore", self._bucket.uri(_REMOTE), str(self.site.root)
        self.killer.command(Site(self._folder), *words, kills=2)

    def _faults_of_the_releases(self) -> Iterator[str]:
        clone = Site(restore(self._bucket.uri(_REMOTE), self._folder / "restored").root)
        kept = {release.tag: release for release in all_releases(clone.workspace)}
        for tag, contents in self.released.items():
            clone.command("git", "checkout", "--quiet", "--force", tag)
            try:
                dvc.pull(clone.workspace)
                for place in Store(clone.workspace.store).locate_released(
                    included(clone.manifest())
                ):
                    place.read()
            except PestlineError as error:
                yield f"{tag} does not restore: {error}"
                continue
            if not kept[tag].gone and _contents(clone, kept[tag]) != self._staying(contents, tag):
                yield f"{tag} has changed"

    def _staying(self, contents: dict[str, object], tag: str) -> dict[str, object]:
        """A release keeps a photo if any file of it that the release knew of stays."""
        keys = self._keys.get(tag, {})
        return {
            name: value
            for name, value in contents.items()
            if name not in keys or not keys[name] <= self._erased
        }


def _contents(site: Site, release: Release) -> dict[str, object]:
    if folder := _FOLDERS.get(release.kind):
        return {name: hash(data) for name, data in site.files(folder).items()}
    photos = included(site.manifest())
    return dict(zip(photos.id, zip(photos.label, photos.split, strict=True), strict=True))
