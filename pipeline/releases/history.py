"""Releases: the tags `data-v1`, `model-v1`, ..., each with a few facts in its message."""

import re
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ValidationError

from pipeline.errors import PestlineError
from pipeline.releases.git import git
from pipeline.workspace.paths import Workspace

ReleaseKind = Literal["data", "model"]


class Release(BaseModel):
    format: Literal[1] = 1
    tag: str
    made: datetime
    hash: str  # Of the manifest, or of `models/current`, as in `dvc.lock`.
    classes: int
    photos: int | None = None  # Of a data set.
    model: str | None = None  # Of a model: its id.
    data: str | None = None  # Of a model: the newest data release when it was made.
    metrics: dict[str, float] = {}

    @property
    def number(self) -> int:
        return int(self.tag.rpartition("v")[2])

    @property
    def summary(self) -> str:
        if self.photos is not None:
            return f"{self.photos:,} photos in {self.classes} classes"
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


def latest(workspace: Workspace, kind: ReleaseKind) -> Release | None:
    return next(reversed(releases(workspace, kind)), None)


def find_release(workspace: Workspace, name: str, kind: ReleaseKind = "data") -> Release:
    """`name` is a tag, the number of a release of this `kind`, or `newest`."""
    if name == "newest" and (newest := latest(workspace, kind)):
        return newest
    tag = f"{kind}-v{name.removeprefix('v')}" if re.fullmatch(r"v?\d+", name) else name
    for release in (*releases(workspace, "data"), *releases(workspace, "model")):
        if release.tag == tag:
            return release
    raise PestlineError(f"There is no release {tag}: `pestline log` lists them.")


def data_release_of(workspace: Workspace, manifest_hash: str) -> Release | None:
    matching = (r for r in reversed(releases(workspace, "data")) if r.hash == manifest_hash)
    return next(matching, None)
