"""`curation/rollback.json`, and the finder's: a person's word on which is to be current."""

from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from pipeline.dataset.model_summary import RECORD, ModelSummary
from pipeline.dataset.promotion import Promotion
from pipeline.errors import PestlineError
from pipeline.releases.history import find_release, releases
from pipeline.releases.lines import FINDER, MODEL, Line
from pipeline.releases.objects import Objects
from pipeline.releases.retraining import is_behind
from pipeline.workspace.paths import Workspace


class Rollback(BaseModel):
    model_config = ConfigDict(extra="forbid")

    format: Literal[1, 2] = 1
    release: str | None = None  # While one is named, it is current.
    model: str | None = None  # That release's id, so that no night need fetch it to compare.
    overruled: str | None = None  # Since format 2: a candidate to promote though it is refused.

    @classmethod
    def load(cls, workspace: Workspace, line: Line) -> Self:
        try:
            return cls.model_validate_json(line.rollback(workspace).read_bytes())
        except OSError, ValidationError:
            name = workspace.relative(line.rollback(workspace))
            raise PestlineError(
                f"{name} cannot be read: restore it with `git checkout {name}`, "
                f"or write it anew with {_lift(line)}."
            ) from None

    def save(self, workspace: Workspace, line: Line) -> None:
        text = f"{self.model_dump_json(exclude_none=True)}\n"
        workspace.write(line.rollback(workspace), text.encode())

    def holding(self, line: Line) -> Promotion:
        reason = f"A rollback holds {self.release} as the current {line.kind}, until {_lift(line)}."
        return Promotion(rollback=self.release, promoted=False, reason=reason)


def roll_back(workspace: Workspace, line: Line, version: str | None) -> str:
    """Has a release held, by default the one before that in use. Returns its tag."""
    tag = release_of(workspace, line, version) if version else _previous(workspace, line)
    with workspace.scratch() as scratch:
        # Fetched first, so that a release that cannot be had does not stop every later night.
        record = ModelSummary.find(fetch_model(workspace, tag, scratch) / RECORD)
    # DVC promotes only if this is there, and a failed training leaves none.
    line.candidate(workspace).mkdir(parents=True, exist_ok=True)
    Rollback(release=tag, model=record.id if record else None).save(workspace, line)
    return tag


def overrule(workspace: Workspace) -> None:
    """Has the refused candidate promoted, and no later one."""
    if (held := Rollback.load(workspace, MODEL)).release:
        raise PestlineError(held.holding(MODEL).reason)
    promotion = Promotion.find(workspace.promotion)
    candidate = ModelSummary.find(workspace.candidate / RECORD)
    if not (promotion and promotion.is_refusal and candidate):
        raise PestlineError("No candidate has been refused, so there is nothing to overrule.")
    if is_behind(workspace, MODEL):
        raise PestlineError(
            "The candidate has not been judged on today's data set: run `pestline run` first."
        )
    Rollback(format=2, overruled=candidate.id).save(workspace, MODEL)


def release_of(workspace: Workspace, line: Line, version: str) -> str:
    tag = find_release(workspace, version, line.kind).tag
    if not tag.startswith(line.kind):
        raise PestlineError(f"{tag} is no {line.kind}: name a release such as {line.kind}-v1.")
    return tag


def fetch_model(workspace: Workspace, tag: str, scratch: Path) -> Path:
    release = find_release(workspace, tag)
    if not Objects(workspace).fetch(release.hash, scratch / tag):
        raise release.unavailable()
    return scratch / tag


def _previous(workspace: Workspace, line: Line) -> str:
    """A rollback releases an old model again, so each model counts where it first appeared."""
    models = releases(workspace, line.kind)
    in_use = ModelSummary.find(line.current(workspace) / RECORD)
    if models and in_use and in_use.id != models[-1].model:  # It was promoted, and never tagged.
        return models[-1].tag
    hashes = [release.hash for release in models]
    first = hashes.index(hashes[-1]) if hashes else 0
    if first == 0:
        raise PestlineError(
            f"There is no earlier {line.kind} to go back to: `pestline log` lists them."
        )
    return models[hashes.index(hashes[first - 1])].tag


def _lift(line: Line) -> str:
    return f"`pestline rollback{' --finder' if line == FINDER else ''} --lift`"
