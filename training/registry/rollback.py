"""`curation/rollback.json`: while it names a release, that model is the current one."""

from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from pipeline.errors import PestlineError
from pipeline.releases import dvc
from pipeline.releases.history import find_release, releases
from pipeline.workspace.paths import Workspace
from training.registry.record import ModelRecord


class Rollback(BaseModel):
    model_config = ConfigDict(extra="forbid")

    format: Literal[1] = 1
    release: str | None = None
    model: str | None = None  # That release's id, so that no night need fetch it to compare.

    @classmethod
    def load(cls, workspace: Workspace) -> Self:
        try:
            return cls.model_validate_json(workspace.rollback.read_bytes())
        except (OSError, ValidationError):
            raise PestlineError(
                "curation/rollback.json cannot be read: restore it with "
                "`git checkout curation/rollback.json`, or write it anew with "
                "`pestline rollback --lift`."
            ) from None

    def save(self, workspace: Workspace) -> None:
        workspace.write(workspace.rollback, f"{self.model_dump_json(exclude_none=True)}\n".encode())


def roll_back(workspace: Workspace, version: str | None) -> str:
    """Has `promote` hold a release, by default the one before that in use. Returns its tag."""
    tag = find_release(workspace, version, "model").tag if version else _previous(workspace)
    if not tag.startswith("model"):
        raise PestlineError(f"{tag} is no model: name a release such as model-v1.")
    with workspace.scratch() as scratch:
        # Fetched first, so that a release that cannot be had does not stop every later night.
        record = ModelRecord.read(fetch_model(workspace, tag, scratch))
    # DVC runs `promote` only if this is there, and a failed training leaves none.
    workspace.candidate.mkdir(parents=True, exist_ok=True)
    Rollback(release=tag, model=record.id).save(workspace)
    return tag


def fetch_model(workspace: Workspace, tag: str, scratch: Path) -> Path:
    dvc.fetch(workspace, tag, workspace.current, scratch / tag)
    return scratch / tag


def _previous(workspace: Workspace) -> str:
    """A rollback releases an old model again, so each model counts where it first appeared."""
    models = releases(workspace, "model")
    hashes = [release.hash for release in models]
    first = hashes.index(hashes[-1]) if hashes else 0
    if first == 0:
        raise PestlineError("There is no earlier model to go back to: `pestline log` lists them.")
    return models[hashes.index(hashes[first - 1])].tag
