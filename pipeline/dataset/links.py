"""`data/links/`: the verified pairs, and which photos have been matched."""

from collections.abc import Collection, Iterable
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pyarrow as pa

from pipeline.formats import parquet
from pipeline.workspace.outputs import OutputWriter


class Relation(StrEnum):
    COPY = "copy"  # The same photograph again.
    BETTER = "better"  # A copy too, but `a` has better pixels than `b`, and so takes its place.
    RELATIVE = "relative"  # Both are kept, in one group.


class Link(NamedTuple):
    a: str  # Of copies, the one to keep.
    b: str
    relation: Relation


LINKS = parquet.schema(2, a=pa.string(), b=pa.string(), relation=pa.string())
_MATCHED = parquet.schema(1, id=pa.string())
_CHECKED = parquet.schema(1, a=pa.string(), b=pa.string())


def read_links(folder: Path) -> pd.DataFrame:
    return parquet.read(sorted(folder.glob("links-*.parquet")), LINKS)


class LinkWriter:
    """Three files for each run that had work. The list of photos, written last, commits it."""

    def __init__(self, output: OutputWriter, version: int) -> None:
        """Forgets what an unfinished run, or another version of the stage, has left."""
        self._output = output
        runs = sorted(output.folder.glob(f"photos-v{version}-*.parquet"))
        finished = {path.name.removeprefix("photos-") for path in runs}
        for path in sorted(output.folder.glob("*.parquet"), reverse=True):
            if path.name.partition("-")[2] not in finished:
                output.remove(path.name)
        self._next = f"v{version}-{len(runs):06d}.parquet"
        self._is_begun = bool(runs)
        self.matched = parquet.read(runs, _MATCHED).id
        checked = parquet.read(sorted(output.folder.glob("checked-*.parquet")), _CHECKED)
        # Pairs of frames that have been looked at for an insect that stayed.
        self.checked = set(zip(checked.a.tolist(), checked.b.tolist(), strict=True))

    def add(
        self, ids: Collection[str], checked: Collection[tuple[str, str]], links: Iterable[Link]
    ) -> None:
        if self._is_begun and not len(ids) + len(checked):  # DVC needs a first run's output.
            return
        files = {
            "links": ([link._asdict() for link in sorted(links)], LINKS),
            "checked": ([{"a": a, "b": b} for a, b in sorted(checked)], _CHECKED),
            "photos": ([{"id": id_} for id_ in sorted(ids)], _MATCHED),
        }
        for name, (rows, schema) in files.items():
            self._output.write(f"{name}-{self._next}", parquet.to_bytes(rows, schema))
