"""The data set of any release, and what changed between two."""

import pandas as pd

from pipeline.dataset.manifest import included, manifest_hash, read_manifest
from pipeline.errors import PestlineError
from pipeline.releases import dvc
from pipeline.releases.history import Release, all_releases, find_release, latest, releases
from pipeline.workspace.paths import Workspace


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
    with workspace.scratch() as scratch:
        dvc.fetch(workspace, release.tag, workspace.manifest, scratch / "manifest.parquet")
        return release.tag, read_manifest(scratch / "manifest.parquet")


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
