"""`data/links/`: the verified pairs, as `assemble` reads them."""

from enum import StrEnum
from pathlib import Path

import pandas as pd
import pyarrow as pa

from pipeline import tables


class Relation(StrEnum):
    COPY = "copy"  # The same photograph again.
    RELATIVE = "relative"  # Both are kept, in one group.


LINKS = tables.schema(1, a=pa.string(), b=pa.string(), relation=pa.string())


def read_links(folder: Path) -> pd.DataFrame:
    return tables.read(sorted(folder.glob("links-*.parquet")), LINKS)
