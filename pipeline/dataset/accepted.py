"""`curation/accepted.json`: unreadable files that a person has seen, and the gate lets pass."""

from typing import Literal

from pydantic import BaseModel, ValidationError

from pipeline.dataset.manifest import Status, read_manifest
from pipeline.errors import PestlineError
from pipeline.workspace.lock import hold
from pipeline.workspace.paths import Workspace


class Accepted(BaseModel):
    format: Literal[1] = 1
    unreadable: list[tuple[str, str, str]]  # source, key, id


def read_accepted(workspace: Workspace) -> set[tuple[str, str, str]]:
    try:
        return set(Accepted.model_validate_json(workspace.accepted.read_bytes()).unreadable)
    except ValidationError:
        name = workspace.relative(workspace.accepted)
        raise PestlineError(f"{name} is damaged: restore it with `git checkout {name}`.") from None


def accept_unreadable(workspace: Workspace) -> int:
    with hold(workspace):
        manifest = read_manifest(workspace.manifest)
        rows = manifest[manifest.status == Status.UNREADABLE]
        files = list(zip(rows.source, rows.key, rows.id.fillna(""), strict=True))
        workspace.write(workspace.accepted, Accepted(unreadable=files).model_dump_json().encode())
    return len(files)
