"""`data/links/`: the verified pairs, and which photos have been matched."""

from collections.abc import Collection, Iterable
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pyarrow as pa

from pipeline import tables
from pipeline.memory import Memory


class Relation(StrEnum):
    COPY = "copy"  # The same photograph again.
    RELATIVE = "relative"  # Both are kept, in one group.


class Link(NamedTuple):
    a: str  # The photo that comes first in the order in which photos are kept.
    b: str
    relation: Relation


LINKS = tables.schema(1, a=pa.string(), b=pa.string(), relation=pa.string())
_MATCHED = tables.schema(1, id=pa.string())


def read_links(folder: Path) -> pd.DataFrame:
    return tables.read(sorted(folder.glob("links-*.parquet")), LINKS)


class Ledger:
    """Two files for each run that had new photos. The list of photos, written last, commits it."""

    def __init__(self, memory: Memory, version: int) -> None:
        """Forgets what an unfinished run, or another version of the stage, has left."""
        self._memory = memory
        runs = sorted(memory.folder.glob(f"photos-v{version}-*.parquet"))
        finished = {path.name.removeprefix("photos-") for path in runs}
        for path in sorted(memory.folder.glob("*.parquet"), reverse=True):
            if path.name.partition("-")[2] not in finished:
                memory.remove(path.name)
        self._next = f"v{version}-{len(runs):06d}.parquet"
        self._is_begun = bool(runs)
        self.matched = tables.read(runs, _MATCHED).id

    def add(self, ids: Collection[str], links: Iterable[Link]) -> None:
        if self._is_begun and len(ids) == 0:  # A first run always writes: DVC needs an output.
            return
        rows = [{"a": a, "b": b, "relation": relation.value} for a, b, relation in sorted(links)]
        self._memory.write(f"links-{self._next}", tables.to_bytes(rows, LINKS))
        photos = [{"id": id_} for id_ in sorted(ids)]
        self._memory.write(f"photos-{self._next}", tables.to_bytes(photos, _MATCHED))
