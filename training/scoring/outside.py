"""Photos from outside the workspace: their labels, and what they are to a model's own photos."""

import shutil
from enum import StrEnum
from pathlib import Path

import pandas as pd

from pipeline.assemble.stage import assemble
from pipeline.dataset.manifest import Status, included
from pipeline.dedupe.stage import dedupe
from pipeline.ingest.stage import ingest
from pipeline.params import DatasetParams, IngestParams, WorkersParams
from pipeline.sources.params import Source
from pipeline.store.index import Store
from pipeline.workers import Workers
from pipeline.workspace.paths import Workspace

_SOURCE = "(scored)"


class Acquaintance(StrEnum):
    NEW = "new"
    RELATIVE = "relative"
    TRAINED = "trained"  # On this very photo, or a copy. Validation counts too.


def read_outside(
    workspace: Workspace, source: Source, learnt: pd.DataFrame, scratch: Path
) -> pd.DataFrame:
    """The manifest's rows for the source's files, which must not be used once `scratch` is gone.

    Each photo has its `place`, and how it was `seen` by a model of the manifest `learnt`.
    """
    shadow, params = _shadow(workspace, scratch), DatasetParams.load(workspace)
    with Workers(WorkersParams.load(workspace)) as workers:
        ingest(shadow, {_SOURCE: source}, IngestParams.load(workspace), workers)
        dedupe(shadow, params, workers)
    manifest = assemble(shadow, params, with_boxes=False)
    manifest["kept"] = manifest.copy_of.fillna(manifest.id)

    own = included(learnt).query("split != 'test'")
    rows = manifest[(manifest.source == _SOURCE) & (manifest.status != Status.IGNORED)]
    photos = rows.dropna(subset="group")
    is_related = photos.group.isin(manifest.group[manifest.id.isin(own.crop_of.fillna(own.id))])
    # Crops are matched with nothing, but an export names each file after its id.
    is_exported = photos.key.map(lambda key: Path(key).stem).isin(own.id)
    is_trained = photos.kept.isin(manifest.kept[manifest.id.isin(own.id)]) | is_exported
    seen = pd.Series(Acquaintance.NEW.value, photos.index)
    return rows.assign(
        label=rows.given_label,
        seen=seen.mask(is_related, Acquaintance.RELATIVE.value).mask(
            is_trained, Acquaintance.TRAINED.value
        ),
        place=pd.Series(Store(shadow.store).locate(photos.id), photos.index, object),
    )


def _shadow(workspace: Workspace, root: Path) -> Workspace:
    """A workspace that holds links to this one's photos, and to which more can be added."""
    shadow = Workspace(root)
    links = [workspace.taxonomy, workspace.stage_lock, workspace.dvc_config.parent]
    for folder in (workspace.store, workspace.links, workspace.gate):
        links += folder.glob("*")
    for path in links:
        link = root / workspace.relative(path)
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(path)
    if workspace.journals.exists():
        shutil.copytree(workspace.journals, shadow.journals)
    shadow.cache.mkdir(parents=True)
    for digests in workspace.cache.glob("*.jsonl"):  # Or every shard would be hashed again.
        shutil.copy(digests, shadow.cache)
    return shadow
