"""Every version of every output, by its MD5, from DVC's cache or else from its remote.

A folder's hash ends in `.dir`, and names the list of its files.
"""

import hashlib
import json
from collections.abc import Collection, Iterable
from functools import cached_property
from pathlib import Path

from pipeline.releases.depot import Depot, name_of
from pipeline.workspace.dvc_state import Listing, listing_in
from pipeline.workspace.paths import Workspace

FOLDER = ".dir"


class Objects:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.cache = Depot.cache(workspace)

    @cached_property
    def remote(self) -> Depot | None:
        return Depot.remote(self._workspace)

    @property
    def depots(self) -> list[Depot]:
        return [self.cache, *filter(None, [self.remote])]

    def read(self, hash_: str) -> bytes | None:
        """None if neither has it."""
        data = self.cache.read(name_of(hash_))
        return self.remote.read(name_of(hash_)) if data is None and self.remote else data

    def listing(self, folder: str) -> Listing | None:
        data = self.read(folder)
        return None if data is None else listing_in(data)

    def fetch(self, folder: str, into: Path) -> bool:
        """False if any of its files is missing."""
        files = self.listing(folder)
        for name, hash_ in (files or {}).items():
            if (data := self.read(hash_)) is None or md5(data) != hash_:
                return False
            self._workspace.write(into / name, data)
        return files is not None

    def within(self, outputs: Iterable[str]) -> set[str]:
        """These, and the files of the folders among them."""
        hashes = set(outputs)
        for folder in [hash_ for hash_ in hashes if hash_.endswith(FOLDER)]:
            hashes.update((self.listing(folder) or {}).values())
        return hashes

    def write(self, data: bytes, depots: Iterable[Depot], ending: str = "") -> str:
        """Returns its hash."""
        hash_ = md5(data) + ending
        with self._workspace.scratch() as scratch:
            (scratch / hash_).write_bytes(data)
            for depot in depots:
                depot.write(name_of(hash_), scratch / hash_)
        return hash_

    def write_listing(self, files: Listing, depots: Iterable[Depot]) -> str:
        """In the very bytes in which DVC writes it."""
        entries = [{"md5": hash_, "relpath": name} for name, hash_ in sorted(files.items())]
        return self.write(json.dumps(entries).encode(), depots, FOLDER)

    def remove(self, hashes: Collection[str]) -> None:
        """Folders go last, so that a run that is killed can still find their files."""
        for are_folders in (False, True):
            for depot in reversed(self.depots):
                held = depot.hashes().intersection(hashes)
                depot.remove([name_of(one) for one in held if one.endswith(FOLDER) == are_folders])
        # DVC's run cache would replay results that are no longer there.
        self.cache.remove(self.cache.names("runs"))


def md5(data: bytes) -> str:
    return hashlib.md5(data, usedforsecurity=False).hexdigest()
