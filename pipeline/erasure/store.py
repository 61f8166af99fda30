"""A shard and its index, less what is erased. Every shard stays, and all else keeps its place."""

import io
import tarfile
import zlib
from pathlib import PurePath

import pandas as pd

from pipeline.erasure.plan import ErasurePlan, stored_as
from pipeline.store.records import Kind


def blanked_shard(data: bytes, plan: ErasurePlan) -> bytes:
    """What is erased becomes zeros, under a name that no loader takes for a photo."""
    shard = bytearray(data)
    with tarfile.open(fileobj=io.BytesIO(data), mode="r:") as tar:
        for member in tar:
            name = PurePath(member.name)
            start, end = member.offset_data, member.offset_data + member.size
            table = name.suffix == ".json" and stored_as(name.stem, zlib.crc32(data[start:end]))
            if table and (left := plan.tables.get(table)):
                shard[start:end] = left.encode()
            elif table in plan.tables or (name.suffix == ".jpg" and name.stem in plan.gone):
                member.name = "erased"
                shard[member.offset : end] = member.tobuf(tarfile.USTAR_FORMAT) + bytes(member.size)
    return bytes(shard)


def index_without(rows: pd.DataFrame, plan: ErasurePlan) -> pd.DataFrame:
    """A photo that somebody else sent too keeps its rows, with no name: they hold its pixels."""
    is_erased = plan.has(rows)
    is_shared = is_erased & (rows.kind == Kind.PHOTO) & ~rows.id.isin(plan.gone)
    rows = rows.copy()
    rows.loc[is_shared, ["key", "etag", "redone"]] = "", "", True
    rows = rows[is_shared | ~(is_erased | rows.id.isin(plan.gone))]
    for at, id_, checksum in rows.loc[rows.kind == Kind.TABLE, ["id", "checksum"]].itertuples():
        if left := plan.tables.get(stored_as(id_, checksum)):
            rows.loc[at, "checksum"] = zlib.crc32(left.encode())
    return rows.assign(reason=plan.withheld_in(rows.reason))
