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
    RELATIVE = "relative"  # Both are kept, in one group.


class Link(NamedTuple):
    a: str  # The photo that comes first in the order in which photos are kept.
    b: str
    relation: Relation


LINKS = parquet.schema(1, a=pa.string(), b=pa.string(), relation=pa.string())
_MATCHED = parquet.schema(1, id=pa.string())


def read_links(folder: Path) -> pd.DataFrame:
    return parquet.read(sorted(folder.glob("links-*.parquet")), LINKS)


class LinkWriter:
    """Two files for each run that had new photos. The list of photos, written last, commits it."""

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

    def add(self, ids: Collection[str], links: Iterable[Link]) -> None:
        if self._is_begun and len(ids) == 0:  # A first run always writes: DVC needs an output.
            return
        rows = [{"a": a, "b": b, "relation": relation.value} for a, b, relation in sorted(links)]
        self._output.write(f"links-{self._next}", parquet.to_bytes(rows, LINKS))
        photos = [{"id": id_} for id_ in sorted(ids)]
        self._output.write(f"photos-{self._next}", parquet.to_bytes(photos, _MATCHED))
