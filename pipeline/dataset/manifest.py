"""The manifest: a row for every file, with what became of it. `docs/data.md` explains it."""

import hashlib
from enum import StrEnum
from pathlib import Path

import pandas as pd
import pyarrow as pa

from pipeline.dataset.gate_result import GateResult
from pipeline.dataset.taxonomy import Taxonomy
from pipeline.errors import PestlineError
from pipeline.formats import parquet
from pipeline.workspace.paths import Workspace


class Status(StrEnum):
    INCLUDED = "included"
    FRAME = "frame"
    COPY = "copy"
    CONFLICT = "conflict"
    UNLABELLED = "unlabelled"
    WAITING = "waiting"
    RETIRED = "retired"
    REJECTED = "rejected"
    UNREADABLE = "unreadable"
    IGNORED = "ignored"


SPLITS = ("train", "val", "test")
# All other flags are on a photo's quality.
UNCLEAR, UNFETCHED = "unclear", "unfetched"  # The file needs a person.
HELD_OUT = "held_out"  # It is from one of `dataset.test_devices`.

MANIFEST = parquet.schema(
    2,
    source=pa.string(),
    key=pa.string(),
    id=pa.string(),
    status=pa.string(),
    reason=pa.string(),
    copy_of=pa.string(),
    group=pa.string(),
    label=pa.string(),
    split=pa.string(),
    given_label=pa.string(),  # What this file's own source calls it, after the taxonomy.
    decided=pa.bool_(),  # A curator has decided on this photo or on a copy of it.
    flags=pa.string(),  # Comma-separated; docs/data.md lists them.
    device=pa.string(),
    taken=pa.timestamp("ms"),
    official_split=pa.string(),  # The source's own.
    licence=pa.string(),
    original_width=pa.int32(),
    original_height=pa.int32(),
    width=pa.int32(),
    height=pa.int32(),
    checksum=pa.int64(),  # CRC-32 of the stored JPEG, so that a manifest also fixes the pixels.
    # Since format 2.
    crop_of=pa.string(),  # The id of the photo that it was cut from.
    boxes=pa.string(),  # JSON: left, top, right, bottom and label of each.
    track=pa.string(),  # Equal for the photos that a device took of one insect.
)


def read_manifest(file: Path | bytes, columns: list[str] | None = None) -> pd.DataFrame:
    if isinstance(file, Path) and not file.exists():
        raise PestlineError(
            f"{file} is not there yet: make it with `pestline run`, or restore it with `dvc pull`."
        )
    return parquet.read([file], MANIFEST, columns)


def last_passed(workspace: Workspace) -> pd.DataFrame:
    """The last manifest that passed the gate; empty if none has."""
    path = workspace.passed_manifest
    return parquet.read([path] if path.exists() else [], MANIFEST)


def validated(workspace: Workspace) -> pd.DataFrame:
    """Today's manifest, provided that the gate passed exactly this one."""
    manifest = read_manifest(workspace.manifest)
    result = GateResult.load(workspace)
    if not result or not result.passed or result.manifest != manifest_hash(workspace.manifest):
        raise PestlineError(
            "This data set has not passed the gate, so nothing is trained on it: "
            "run `pestline run` to see why."
        )
    return manifest


def manifest_hash(path: Path) -> str:
    """The MD5, which is also how `dvc.lock`, and so each release, names a manifest."""
    return hashlib.md5(path.read_bytes(), usedforsecurity=False).hexdigest()


def included(manifest: pd.DataFrame) -> pd.DataFrame:
    return manifest[manifest.status == Status.INCLUDED]


def has_flag(manifest: pd.DataFrame, flag: str) -> pd.Series:
    return manifest["flags"].str.contains(flag, na=False)


def quality_flags(manifest: pd.DataFrame) -> pd.Series:
    flags = manifest["flags"].str.replace(f",?({UNCLEAR}|{UNFETCHED}|{HELD_OUT})", "", regex=True)
    return flags.mask(flags == "")


def earliest_split(splits: pd.Series, by: pd.Series) -> pd.Series:
    """For each value of `by` that has any, the first of its `splits` in the order of `SPLITS`."""
    order = splits.dropna().map(SPLITS.index).astype("int64")
    return order.groupby(by).min().map(dict(enumerate(SPLITS))).astype("str")


def released_classes(passed: pd.DataFrame, taxonomy: Taxonomy) -> set[str]:
    """The classes of a manifest that passed, by today's names, less those made inactive since."""
    taxa = [taxonomy.taxon(label) for label in included(passed).label.unique()]
    return {taxon.name for taxon in taxa if taxon.active}


def one_row_a_photo(manifest: pd.DataFrame) -> pd.DataFrame:
    """Readable photos by id. Of files with the same bytes, the kept one speaks for all."""
    photos = manifest[manifest.group.notna() & (manifest.copy_of != manifest.id)]
    return photos.drop_duplicates("id").set_index("id")


def class_counts(manifest: pd.DataFrame) -> pd.DataFrame:
    """For each class, its photos in `train`, `val` and `test`, their `total`, and its `waiting`."""
    usable = manifest[manifest.status.isin([Status.INCLUDED, Status.WAITING])]
    column = usable.split.where(usable.status == Status.INCLUDED, "waiting")
    counts = usable.groupby([usable.label, column]).size().unstack(fill_value=0)
    counts = counts.reindex(columns=[*SPLITS, "waiting"], fill_value=0).rename_axis(columns=None)
    return counts.assign(total=counts[list(SPLITS)].sum(axis=1)).astype("int64")
