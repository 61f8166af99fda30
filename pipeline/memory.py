"""Stage outputs that carry over from night to night.

DVC would let a stage build on a missing or damaged output and record the result as a version.
So a stage that remembers opens its output through `Memory`, which checks it against `dvc.lock`.
A run may have been killed after writing but before DVC recorded it, so each write first goes into
a journal, and the check accepts what the journal explains.
"""

import hashlib
import json
from collections import defaultdict
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

from pipeline.errors import PestlineError
from pipeline.workspace import Workspace

Listing = dict[str, str]  # file name -> MD5


def locked_hashes(lock: bytes) -> dict[str, str]:
    """The hash of each output that the contents of a `dvc.lock` record, by its path."""
    try:
        stages = YAML(typ="safe").load(lock)["stages"].values()
        return {out["path"]: out["md5"] for stage in stages for out in stage.get("outs", [])}
    except (YAMLError, AttributeError, KeyError, TypeError):
        raise PestlineError(
            "dvc.lock is damaged: restore it with `git checkout dvc.lock && dvc checkout --force`."
        ) from None


class Memory:
    """A checked folder of a `persist` output. Make one before reading or changing the folder."""

    def __init__(self, workspace: Workspace, folder: Path) -> None:
        self.folder = folder
        self._workspace = workspace
        self._name = workspace.relative(folder)
        lock = workspace.stage_lock
        self._locked = locked_hashes(lock.read_bytes()).get(self._name) if lock.exists() else None
        # Named after the recorded version, so that it explains no difference from any other.
        self._journal = workspace.journals / folder.name / f"{self._locked}.jsonl"
        self._digests = workspace.cache / f"{folder.name}-digests.jsonl"
        self._check()

    def write(self, name: str, data: bytes) -> None:
        md5 = hashlib.md5(data, usedforsecurity=False).hexdigest()
        self._note(name, md5)
        self._workspace.write(self.folder / name, data)
        _append(self._digests, [_stamp(self.folder / name), md5])

    def remove(self, name: str) -> None:
        self._note(name, None)
        (self.folder / name).unlink(missing_ok=True)

    def _note(self, name: str, md5: str | None) -> None:
        _append(self._journal, [name, md5])

    def _check(self) -> None:
        found = self._listing()
        if _folder_hash(found) == self._locked:
            for journal in self._journal.parent.glob("*.jsonl"):
                journal.unlink()
            return
        recorded = self._recorded_listing()
        written: dict[str, set[str | None]] = defaultdict(set)
        for name, md5 in _lines(self._journal):
            written[name].add(md5)
        for name in sorted(found.keys() | recorded.keys()):
            if found.get(name) not in {recorded.get(name), *written[name]}:
                fault = "missing" if name not in found else "damaged or not the recorded version"
                raise self._stop(f"{self._name}/{name} is {fault}")

    def _listing(self) -> Listing:
        """Hashes only the files that have changed since they were last hashed."""
        known = dict(_lines(self._digests))
        listing = {}
        for path in self.folder.glob("[!.]*"):
            if (stamp := _stamp(path)) not in known:
                known[stamp] = _md5(path) if path.is_file() else ""
                _append(self._digests, [stamp, known[stamp]])
            listing[path.name] = known[stamp]
        return listing

    def _recorded_listing(self) -> Listing:
        if self._locked is None:
            return {}
        from dvc.repo import Repo

        with Repo(str(self._workspace.root)) as repo:
            listing = Path(repo.cache.local.oid_to_path(self._locked))
        if not listing.exists():
            raise self._stop(f"{self._name} is missing or not the recorded version")
        return {entry["relpath"]: entry["md5"] for entry in json.loads(listing.read_bytes())}

    def _stop(self, fault: str) -> PestlineError:
        if self._locked is None:
            return PestlineError(f"{fault}: delete {self._name}, and the next run makes it again.")
        return PestlineError(
            f"{fault}: restore it with `dvc pull --force` "
            "(or `dvc checkout --force` where there is no remote), then run again."
        )


def _append(log: Path, pair: list[str | None]) -> None:
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("a") as file:
        file.write(f"\n{json.dumps(pair)}")  # A line that a kill cut short ends here.


def _lines(log: Path) -> list[Any]:
    lines = log.read_text().splitlines() if log.exists() else []
    return [json.loads(line) for line in lines if line.endswith("]")]


def _stamp(path: Path) -> str:
    """Without the change time, as DVC sets the mode of every persisted file before each stage."""
    stat = path.stat()
    return f"{stat.st_ino}-{stat.st_size}-{stat.st_mtime_ns}"


def _md5(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


def _folder_hash(listing: Listing) -> str:
    """The hash that DVC gives a folder. Importing DVC for it would add a second to each stage."""
    entries = [{"md5": listing[name], "relpath": name} for name in sorted(listing)]
    return hashlib.md5(json.dumps(entries).encode(), usedforsecurity=False).hexdigest() + ".dir"
