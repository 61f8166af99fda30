"""The data set of any release, and what changed between two."""

from pathlib import Path

import pandas as pd

from pipeline.dataset.frames import boxed_frames
from pipeline.dataset.manifest import (
    HELD_OUT,
    Status,
    has_flag,
    included,
    manifest_hash,
    read_manifest,
)
from pipeline.errors import PestlineError
from pipeline.releases.history import Release, all_releases, find_release, latest, releases
from pipeline.releases.objects import Objects
from pipeline.workspace.paths import Workspace

_RELEASED = [
    *("id", "checksum", "status", "label", "split", "boxes"),
    *("official_split", "given_label", "is_held_out", "licence"),
]


def data_of(workspace: Workspace, version: str | None) -> tuple[str, pd.DataFrame]:
    """The name and manifest of a data release, or of a model's; by default the newest."""
    release = find_release(workspace, version) if version else latest(workspace, "data")
    if release and release.data:
        first = next(one for one in all_releases(workspace) if one.model == release.model)
        release = find_release(workspace, first.learnt_from or first.data or release.data)
    passed = workspace.passed_manifest
    if release is None:  # A bare `dvc repro` tags nothing.
        if not passed.exists():
            raise PestlineError("No data set has passed the gate yet: run `pestline run`.")
        return "untagged", read_manifest(passed)
    if passed.exists() and manifest_hash(passed) == release.hash:
        return release.tag, read_manifest(passed)
    if (data := Objects(workspace).read(release.hash)) is None:
        raise release.unavailable()
    return release.tag, read_manifest(data)


def data_release_of(
    workspace: Workspace, manifest: Path, newest_only: bool = False
) -> Release | None:
    """One that has this manifest; or the newest, if the two differ only in files that it omits."""
    made, hash_ = releases(workspace, "data")[-1 if newest_only else 0 :], manifest_hash(manifest)
    if exact := [release for release in made if release.hash == hash_]:
        return exact[-1]
    data = Objects(workspace).read(made[-1].hash) if made else None
    is_same = data and _released(read_manifest(data)).equals(_released(read_manifest(manifest)))
    return made[-1] if is_same else None


def _released(manifest: pd.DataFrame) -> pd.DataFrame:
    """What a model or a finder learns from, or an export holds."""
    is_published = manifest.official_split.notna() & manifest.given_label.notna()
    rows = manifest[(manifest.status == Status.INCLUDED) | manifest.boxes.notna() | is_published]
    rows = rows.assign(
        given_label=rows.given_label.where(is_published),
        is_held_out=has_flag(rows, HELD_OUT),
    )
    return rows[_RELEASED].sort_values(_RELEASED, ignore_index=True)


def frame_changes(before: pd.DataFrame, after: pd.DataFrame) -> tuple[int, int, int]:
    """The boxed frames that were added, were removed, and have other boxes."""
    old, new = (boxed_frames(manifest).boxes for manifest in (before, after))
    both = old.index.intersection(new.index)
    return len(new) - len(both), len(old) - len(both), int((old[both] != new[both]).sum())


def model_of(workspace: Workspace, version: str) -> Release | None:
    """A model release itself, or for a data release the last model that was current with it."""
    release = find_release(workspace, version)
    if release.photos is None:
        return release
    known = {data.tag for data in releases(workspace, "data") if data.number <= release.number}
    return next((m for m in reversed(releases(workspace, "model")) if m.data in known), None)


def class_changes(before: pd.DataFrame, after: pd.DataFrame) -> pd.DataFrame:
    """For each class that changed, its included photos before and after, and how they differ."""
    old, new = (included(manifest).set_index("id").label for manifest in (before, after))
    both = old.index.intersection(new.index)
    relabelled = both[old[both] != new[both]]
    columns = {
        "before": old,
        "added": new.drop(both),
        "removed": old.drop(both),
        "relabelled to": new[relabelled],
        "relabelled from": old[relabelled],
        "after": new,
    }
    table = pd.DataFrame({name: labels.value_counts() for name, labels in columns.items()})
    table = table.fillna(0).astype(int).sort_index()
    return table[table.drop(columns=["before", "after"]).any(axis=1)]
