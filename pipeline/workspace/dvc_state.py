"""What DVC has recorded, read from the files that its manual describes.

Opening a DVC repository takes half a second, which each stage would otherwise pay.
"""

import io
import json
import subprocess
import sys
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from ruamel.yaml import YAML, YAMLError

from pipeline.errors import PestlineError
from pipeline.workspace.paths import Workspace

Listing = dict[str, str]  # The MD5 of each file in a folder, by name.
Hashes = Mapping[str, str]  # By path.


class Output(NamedTuple):
    """What `dvc.lock` says of one."""

    md5: str
    size: int | None = None
    nfiles: int | None = None


@lru_cache(maxsize=1)  # A stage asks several times, and YAML is slow to parse.
def _parsed(lock: bytes) -> tuple[Hashes, Mapping[str, Hashes]]:
    """All outputs, and the inputs of each stage."""
    try:
        stages = YAML(typ="safe").load(lock)["stages"]
        return (
            {out["path"]: out["md5"] for own in stages.values() for out in own.get("outs", [])},
            {
                name: {dep["path"]: dep.get("md5") for dep in own.get("deps", [])}
                for name, own in stages.items()
            },
        )
    except YAMLError, AttributeError, KeyError, TypeError:
        raise PestlineError(
            "dvc.lock is damaged: restore it with `git checkout dvc.lock && dvc checkout --force`."
        ) from None


def locked_hashes(lock: bytes) -> Hashes:
    """Of each output that the contents of a `dvc.lock` record."""
    return _parsed(lock)[0]


def outputs_in(workspace: Workspace, lock: bytes, outputs: Iterable[Path]) -> dict[str, str]:
    """The `locked_hashes` of these alone."""
    hashes = locked_hashes(lock)
    return {path: hashes[path] for path in map(workspace.relative, outputs) if path in hashes}


def with_outputs(lock: bytes, outputs: Mapping[str, Output]) -> bytes:
    """Where one is another stage's input it stays as it was, so DVC finds that stage due."""
    hashes = locked_hashes(lock)
    if all(hashes[path] == new.md5 for path, new in outputs.items()):
        return lock
    yaml, text = YAML(typ="safe"), io.BytesIO()
    yaml.default_flow_style = yaml.representer.sort_base_mapping_type_on_output = False
    document = yaml.load(lock)
    for stage in document["stages"].values():
        for out in stage.get("outs", []):
            if new := outputs.get(out["path"]):
                out |= {name: fact for name, fact in new._asdict().items() if fact is not None}
    yaml.dump(document, text)
    return text.getvalue()


def locked_hash(workspace: Workspace, output: Path) -> str | None:
    lock = workspace.stage_lock
    hashes = locked_hashes(lock.read_bytes()) if lock.exists() else {}
    return hashes.get(workspace.relative(output))


def locked_inputs(workspace: Workspace, stage: str) -> Hashes:
    """As they were when it last succeeded. Empty if it never has."""
    return _parsed(workspace.stage_lock.read_bytes())[1].get(stage, {})


def mend_lock(workspace: Workspace) -> None:
    """DVC writes `dvc.lock` in place, so a kill or a full disk in `reproduce` can cut it short."""
    backup = workspace.stage_lock_backup
    if not (backup.exists() and workspace.stage_lock.exists()):
        return
    try:
        outputs = locked_hashes(workspace.stage_lock.read_bytes()).keys()
    except PestlineError:
        outputs = {}.keys()
    if not outputs or not outputs >= locked_hashes(backup.read_bytes()).keys():
        backup.replace(workspace.stage_lock)


def cached_listing(workspace: Workspace, folder_hash: str) -> Listing | None:
    """The files of a recorded folder. None if DVC's cache lacks the list, as before a pull."""
    for cache in _caches(workspace):
        path = cache / "files" / "md5" / folder_hash[:2] / folder_hash[2:]
        if path.exists():
            return listing_in(path.read_bytes())
    return None


def listing_in(data: bytes) -> Listing:
    return {entry["relpath"]: entry["md5"] for entry in json.loads(data)}


def is_as_recorded(workspace: Workspace, folder: Path) -> bool:
    """DVC's own word, which needs no cache, but takes seconds."""
    command = [sys.executable, "-P", "-m", "dvc", "data", "status", "--json"]
    status = subprocess.run(command, cwd=workspace.root, capture_output=True, check=False)
    if status.returncode:
        return False
    changes = json.loads(status.stdout).get("uncommitted", {})
    return not any(f"{workspace.relative(folder)}/" in paths for paths in changes.values())


def has_remote(workspace: Workspace) -> bool:
    return bool(settings(workspace)["core"].get("remote"))


def check_remote(workspace: Workspace) -> None:
    """A push to one that keeps files under their own names rewrites `dvc.lock` in another form."""
    own = settings(workspace)
    name = own["core"].get("remote")
    for option in ("version_aware", "worktree"):
        if own["remote"].get(name, {}).get(option):
            raise PestlineError(
                f"The DVC remote '{name}' is `{option}`, which pestline cannot release to: "
                f"run `dvc remote modify --unset {name} {option}`."
            )


def _caches(workspace: Workspace) -> Iterator[Path]:
    yield workspace.dvc_cache
    yield cache_folder(workspace)


def cache_folder(workspace: Workspace) -> Path:
    return Path(settings(workspace)["cache"].get("dir") or workspace.dvc_cache)


def settings(workspace: Workspace) -> Any:
    """Those of the system, the user and the workspace, merged as DVC merges them."""
    from dvc.config import Config, ConfigError

    try:
        return Config(str(workspace.dvc_config.parent))
    except ConfigError as error:
        raise PestlineError(f"DVC's settings cannot be used ({error}): correct them.") from None
