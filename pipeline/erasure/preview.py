"""What a plan would do, in words."""

from collections.abc import Iterator, Sequence

import pandas as pd

from pipeline.dataset.manifest import Status, read_manifest
from pipeline.erasure.plan import ErasurePlan, stored_as
from pipeline.formats.prose import and_more, count_of, shown
from pipeline.releases.history import releases
from pipeline.releases.objects import Objects
from pipeline.store.index import Store
from pipeline.store.records import Kind
from pipeline.workspace.paths import Workspace

_TO_NAME = 10

OUT_OF_REACH = """It cannot reach, so see to these yourself:
  - the files in their sources, and the rows of tables there
  - other clones, git remotes and DVC remotes, and a bucket's versions and backups
  - exports, workbooks and audits, notices that were sent, and another Airflow's logs
  - what models have learnt: after the next night, `pestline prune --keep 1` deletes the old ones
  - names in params.yaml and taxonomy.csv"""


def preview(workspace: Workspace, plan: ErasurePlan) -> Iterator[str]:
    store = Store(workspace.store)
    rows = store.index[~store.index.redone]
    is_erased = plan.has(rows)
    files = rows[is_erased].drop_duplicates(["source", "key", "id"])
    photos, crops = int((files.kind == Kind.PHOTO).sum()), store.crops.index.isin(plan.gone).sum()
    counts = [count_of(photos, "photo"), count_of(len(files) - photos, "other file")]
    yield from _listed(f"To erase: {', '.join(counts)}, {count_of(crops, 'crop')}", _named(files))
    staying = rows[~is_erased]
    same = staying.id.isin({*files.id[files.kind == Kind.PHOTO], *plan.unmatched})
    yield from _listed("These show the same photographs, and stay", _named(staying[same]))
    tables = staying[staying.kind == Kind.TABLE]
    is_cut = [
        name in plan.tables for name in map(stored_as, tables.id, tables.checksum, strict=True)
    ]
    yield from _listed("These tables lose their rows on them", _named(tables.loc[is_cut]))
    yield from _touched(workspace, plan)
    yield OUT_OF_REACH


def _touched(workspace: Workspace, plan: ErasurePlan) -> Iterator[str]:
    objects, losses = Objects(workspace), []
    taught: dict[str, set[str | None]] = {"model": set(), "finder": set()}
    for release in releases(workspace, "data"):
        if data := objects.read(release.hash):
            rows = read_manifest(data, ["source", "key", "id", "status", "split"])
            rows = rows[plan.has(rows) | rows.id.isin(plan.gone)]
            losses += [f"{release.tag}: {count_of(len(rows), 'row')}"] if len(rows) else []
            learnt = set(rows.status[rows.split.isin(["train", "val"])])
            for kind, status in (("model", Status.INCLUDED), ("finder", Status.FRAME)):
                taught[kind].update([release.tag] if status in learnt else [])
    yield from _listed("Releases that lose them", losses[::-1])
    trained = [*releases(workspace, "model"), *releases(workspace, "finder")]
    models = [
        one.tag
        for one in sorted(trained, key=lambda one: one.made)[::-1]
        if not one.gone and (one.learnt_from or one.data) in taught[one.kind]
    ]
    yield from _listed("Models and finders that have learnt from them", models)


def _named(files: pd.DataFrame) -> list[str]:
    return sorted(set(map(shown, files.source + ": " + files.key)))


def _listed(title: str, items: Sequence[str]) -> list[str]:
    lines = [f"  {item}" for item in and_more(items[:_TO_NAME], len(items))]
    return [title, *lines, ""] if items else []
