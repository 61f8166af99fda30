"""Releases: tags such as `data-v1`, `model-v1` and `finder-v1`, with facts in their messages."""

import re
from datetime import datetime
from enum import StrEnum
from typing import Literal, get_args

from pydantic import BaseModel, ValidationError

from pipeline.errors import PestlineError
from pipeline.formats.prose import count_of
from pipeline.releases.git import git
from pipeline.workspace.paths import Workspace

ReleaseKind = Literal["data", "model", "finder"]


class Gone(StrEnum):
    PRUNED = "pruned"
    LOST = "lost"


class Release(BaseModel):
    format: Literal[1] = 1
    tag: str
    made: datetime
    hash: str  # Of the manifest, or of the folder in `models/`, as in `dvc.lock`.
    classes: int
    photos: int | None = None  # Of a data set.
    frames: int | None = None
    model: str | None = None  # Of a model or a finder: its id,
    data: str | None = None  # and the newest data release when it was made,
    learnt_from: str | None = None  # which after a rollback or a kill is not the one it learnt.
    metrics: dict[str, float] = {}
    gone: Gone | None = None  # It can no longer be restored.

    @property
    def kind(self) -> str:
        return self.tag.partition("-")[0]

    @property
    def ref(self) -> str:
        return f"refs/tags/{self.tag}"

    @property
    def message(self) -> str:
        return f"{self.summary}\n\n{self.model_dump_json(exclude_none=True)}"

    def unavailable(self) -> PestlineError:
        if self.gone:
            return PestlineError(f"{self.tag} has been {self.gone}: `pestline log` lists others.")
        return PestlineError(
            f"Files of {self.tag} are neither in DVC's cache nor in its remote: "
            "if a clone or a backup has them, run `dvc push --all-tags` there."
        )

    @property
    def number(self) -> int:
        return int(self.tag.rpartition("v")[2])

    @property
    def summary(self) -> str:
        if self.photos is not None:
            photos = f"{self.photos:,} photos in {count_of(self.classes, 'class')}"
            parts = [photos] if self.photos or not self.frames else []
            return ", and ".join([*parts, count_of(self.frames, "frame")] if self.frames else parts)
        if self.kind == "finder":
            scored = "AP50 {ap50:.2f}, count error {count_error:.0%}"
            return scored.format(**self.metrics) if self.metrics else "no test frame to score it on"
        return f"{self.classes} classes, top-1 {self.metrics['top1']:.1%}"


def releases(workspace: Workspace, kind: ReleaseKind) -> list[Release]:
    """Oldest first."""
    if not (workspace.root / ".git").exists():
        return []
    fields = "--format=%(refname:lstrip=2) %(contents:body)%00"
    found = []
    for entry in git(workspace, "for-each-ref", fields, f"refs/tags/{kind}-v*").split("\0"):
        name, _, body = entry.strip().partition(" ")
        if re.fullmatch(rf"{kind}-v\d+", name):
            try:
                found.append(Release.model_validate_json(body))
            except ValidationError:
                raise PestlineError(
                    f"The tag {name} was not made by this pestline: rename or delete it, "
                    "or upgrade pestline."
                ) from None
    return sorted(found, key=lambda release: release.number)


def all_releases(workspace: Workspace) -> list[Release]:
    return [release for kind in get_args(ReleaseKind) for release in releases(workspace, kind)]


def latest(workspace: Workspace, kind: ReleaseKind) -> Release | None:
    return next(reversed(releases(workspace, kind)), None)


def find_release(workspace: Workspace, name: str, kind: ReleaseKind = "data") -> Release:
    """`name` is a tag, the number of a release of this `kind`, or `newest`."""
    if name == "newest" and (newest := latest(workspace, kind)):
        return newest
    tag = f"{kind}-v{name.removeprefix('v')}" if re.fullmatch(r"v?\d+", name) else name
    for release in all_releases(workspace):
        if release.tag == tag:
            return release
    raise PestlineError(f"There is no release {tag}: `pestline log` lists them.")
