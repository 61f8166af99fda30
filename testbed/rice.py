"""The real IP102 photos and their reference pairs, and how a dedupe is scored against them."""

import random
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import DisjointSet

from pipeline.assemble.stage import assemble
from pipeline.dataset.manifest import Status
from pipeline.dedupe.stage import dedupe
from pipeline.ingest.stage import ingest
from pipeline.params import DatasetParams, IngestParams, WorkersParams
from pipeline.sources.params import Source
from pipeline.workers import Workers
from pipeline.workspace.paths import Workspace

# What `score` must give.
AT_LEAST = {"linked": 0.97, "removed": 0.93, "groups ratio": 0.97}
AT_MOST = {"wrongly dropped": 0.005, "distinct lost": 0.01, "leak": 0.02}


def photos(data: Path) -> list[Path]:
    return sorted((data / "ip102-rice/ip102_v1.1/images").iterdir())


def reference(data: Path) -> pd.DataFrame:
    """File names `a` and `b`, and their `relation`: copy or overlap."""
    return pd.read_csv(data / "ip102-rice-copies.csv")


def lone_photos(data: Path) -> list[Path]:
    """Those in no reference pair, in a seeded order."""
    paired = set(reference(data)[["a", "b"]].stack())
    lone = [path for path in photos(data) if path.name not in paired]
    return random.Random(0).sample(lone, len(lone))


def deduplicated(source: Source, root: Path) -> pd.DataFrame:
    """The readable photos of the manifest, with default parameters, by file name."""
    workspace = Workspace(root)
    with Workers(WorkersParams()) as workers:
        ingest(workspace, {"photos": source}, IngestParams(), workers)
        dedupe(workspace, DatasetParams(), workers)
    rows = assemble(workspace, DatasetParams()).dropna(subset="group")
    return rows.set_index(rows.key.str.rpartition("/")[2])


def connected(names: Iterable[str], pairs: Iterable[Iterable[str]]) -> pd.Series:
    """For each name, one name that stands for all that pairs connect it to."""
    sets = DisjointSet(names)
    for pair in pairs:
        sets.merge(*pair)
    return pd.Series({name: sets[name] for name in sets})


def score(result: pd.DataFrame, pairs: pd.DataFrame) -> dict[str, float]:
    """`result` has, by file name, the `kept` file, the `group`, and the `split` if it is used."""
    copies = pairs.loc[pairs.relation == "copy", ["a", "b"]]
    photograph = connected(result.index, copies.to_numpy())
    scene = connected(result.index, pairs[["a", "b"]].to_numpy())
    stays = photograph[result.kept == result.index]
    redundant = len(result) - photograph.nunique()
    scored = photograph[result.split.isin(["val", "test"])]
    return {
        "linked": (copies.a.map(result.group) == copies.b.map(result.group)).mean(),
        "removed": 1 - stays.duplicated().sum() / redundant,
        "wrongly dropped": (result.kept.map(scene) != scene).mean(),
        "distinct lost": 1 - stays.nunique() / photograph.nunique(),
        "groups ratio": result.group.nunique() / scene.nunique(),
        "leak": scored.isin(photograph[result.split == "train"]).mean(),
    }


def meets_target(measure: str, value: float) -> bool:
    return bool(AT_LEAST.get(measure, 0) <= value <= AT_MOST.get(measure, np.inf))


def own_result(data: Path, scratch: Path) -> pd.DataFrame:
    """pestline's, as `score` takes it."""
    rows = deduplicated(Source(uri=str(data / "ip102-rice"), kind="ip102"), scratch)
    kept = rows[rows.status != Status.COPY]
    return rows.assign(
        kept=rows.copy_of.fillna(rows.id).map(pd.Series(kept.index, kept.id)),
        split=rows.split.where(rows.status == Status.INCLUDED),
    )
