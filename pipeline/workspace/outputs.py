"""Stage outputs that carry over from night to night, which `dvc.yaml` marks `persist`.

DVC would let a stage build on a missing or damaged output, and record the result as a version. So
whoever reads or changes such a folder first verifies it against `dvc.lock`. A run may have been
killed after writing but before DVC recorded it, so each write is first noted in a journal, and a
difference that the journal explains is accepted.
"""

import hashlib
import json
from collections import defaultdict
from pathlib import Path
from typing import Any

from pipeline.errors import PestlineError
from pipeline.workspace.dvc_state import Listing, cached_listing, is_as_recorded, locked_hash
from pipeline.workspace.paths import Workspace


def verify_output(workspace: Workspace, folder: Path) -> Listing:
    """Raises unless `folder` holds what DVC recorded, and what an `OutputWriter` wrote since."""
    name, locked = workspace.relative(folder), locked_hash(workspace, folder)
    journal, found = _journal(workspace, folder, locked), _listing(workspace, folder)
    recorded = cached_listing(workspace, locked) if locked else {}
    if recorded is None:
        if not is_as_recorded(workspace, folder):
            raise _damaged(f"{name} is missing or not the recorded version")
        recorded = found
    if found == recorded:
        for finished in journal.parent.glob("*.jsonl"):
            finished.unlink()
        return found
    written: dict[str, set[str | None]] = defaultdict(set)
    for file, md5 in _lines(journal):
        written[file].add(md5)
    for file in sorted(found.keys() | recorded.keys()):
        if found.get(file) not in {recorded.get(file), *written[file]}:
            state = "missing" if file not in found else "damaged or not the recorded version"
            fault = f"{name}/{file} is {state}"
            if locked:
                raise _damaged(fault)
            raise PestlineError(f"{fault}: delete {name}, and the next run makes it again.")
    return found


class OutputWriter:
    """Changes the files of an output, which it verifies first."""

    def __init__(self, workspace: Workspace, folder: Path) -> None:
        verify_output(workspace, folder)
        self.folder = folder
        self._workspace = workspace
        self._journal = _journal(workspace, folder, locked_hash(workspace, folder))

    def write(self, name: str, data: bytes) -> None:
        md5 = hashlib.md5(data, usedforsecurity=False).hexdigest()
        _append(self._journal, [name, md5])
        self._workspace.write(self.folder / name, data)
        _append(_digests(self._workspace, self.folder), [_stamp(self.folder / name), md5])

    def remove(self, name: str) -> None:
        _append(self._journal, [name, None])
        (self.folder / name).unlink(missing_ok=True)


def _journal(workspace: Workspace, folder: Path, locked: str | None) -> Path:
    """Named after the recorded version, so that it explains no difference from any other."""
    return workspace.journals / folder.name / f"{locked}.jsonl"


def _digests(workspace: Workspace, folder: Path) -> Path:
    return workspace.cache / f"{folder.name}-digests.jsonl"


def _listing(workspace: Workspace, folder: Path) -> Listing:
    """Hashes only the files that have changed since they were last hashed."""
    digests = _digests(workspace, folder)
    known = dict(_lines(digests))
    listing = {}
    for path in folder.glob("[!.]*"):
        if (stamp := _stamp(path)) not in known:
            known[stamp] = _md5(path) if path.is_file() else ""
            _append(digests, [stamp, known[stamp]])
        listing[path.name] = known[stamp]
    return listing


def _damaged(fault: str) -> PestlineError:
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
