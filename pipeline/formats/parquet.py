"""Parquet files with a declared schema and a format version."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.formats.json_file import newer_format

_VERSION = b"pestline.format"

type Rows = pd.DataFrame | pa.Table | Sequence[dict[str, Any]]


def schema(version: int, **columns: pa.DataType) -> pa.Schema:
    return pa.schema(columns, metadata={_VERSION: str(version)})


def to_arrow(rows: Rows, schema: pa.Schema) -> pa.Table:
    if isinstance(rows, pd.DataFrame):
        return pa.Table.from_pandas(rows, schema, preserve_index=False)
    return rows if isinstance(rows, pa.Table) else pa.Table.from_pylist(rows, schema)


def to_bytes(rows: Rows, schema: pa.Schema) -> bytes:
    """Equal rows give equal bytes, which is how DVC sees that nothing changed."""
    sink = pa.BufferOutputStream()
    table = to_arrow(rows, schema).replace_schema_metadata(schema.metadata).combine_chunks()
    pq.write_table(table, sink, compression="zstd")
    return bytes(sink.getvalue())


def read(
    files: Iterable[Path | bytes], schema: pa.Schema, columns: list[str] | None = None
) -> pd.DataFrame:
    """The rows of all `files`, in order. No files give an empty table of the same types."""
    names = columns or schema.names
    return joined((read_arrow(file, schema, names) for file in files), schema, names).to_pandas()


def joined(tables: Iterable[pa.Table], schema: pa.Schema, columns: list[str]) -> pa.Table:
    return pa.concat_tables([schema.empty_table().select(columns), *tables]).combine_chunks()


def read_arrow(file: Path | bytes, schema: pa.Schema, columns: list[str]) -> pa.Table:
    with pq.ParquetFile(pa.BufferReader(file) if isinstance(file, bytes) else file) as parquet:
        version = int(parquet.metadata.metadata.get(_VERSION, 0))
        if not 1 <= version <= int(schema.metadata[_VERSION]):
            raise newer_format(file if isinstance(file, Path) else "A stored table")
        return widened(parquet.read(columns, use_threads=False), schema, columns)


def widened(table: pa.Table, schema: pa.Schema, columns: list[str]) -> pa.Table:
    """A format may only add columns, which are null in the rows of an earlier one."""
    if table.num_columns == len(columns):
        return table
    empty = schema.empty_table().select(columns)
    return pa.concat_tables([empty, table], promote_options="default")


def is_ours(file: IO[bytes]) -> bool:
    try:
        return _VERSION in (pq.read_metadata(file).metadata or {})
    except pa.ArrowInvalid:
        return False
