"""What an audit found, read from its manifest."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from pipeline.dataset.leak import Leak, leak
from pipeline.dataset.manifest import Status, quality_flags
from pipeline.formats.spreadsheet import write_table

NO_SPLITS = "No val or test split was found, so no leak was looked for"
_COLUMNS = ["file", "status", "reason", "label", "split", "copy_of", "group", "flags", "in_train"]


@dataclass(frozen=True)
class Findings:
    manifest: pd.DataFrame

    @cached_property
    def files(self) -> pd.DataFrame:
        """A row for each file, in the folder's terms: its own label and split, and no ids."""
        rows = self.manifest
        # An audit makes no data set, so no class is too small and no photo is retired.
        is_fine = rows.status.isin([Status.INCLUDED, Status.WAITING, Status.RETIRED])
        photograph = rows.copy_of.fillna(rows.id).where(rows.group.notna())
        kept = rows[rows.group.notna() & (rows.status != Status.COPY)].set_index("id").key
        is_train = rows.group.notna() & (rows.official_split == "train")
        in_train = pd.Series(index=rows.index, dtype="str")
        in_train[rows.group.isin(rows.group[is_train])] = "relative"
        in_train[photograph.isin(photograph[is_train])] = "copy"
        # Nothing tells which label is right, so none of a conflict's files is the one to keep.
        conflict = photograph.map(rows[rows.status == Status.CONFLICT].set_index("id").reason)
        return rows.assign(
            file=rows.key,
            status=rows.status.mask(is_fine, "ok").mask(conflict.notna(), Status.CONFLICT.value),
            reason=rows.reason.mask(is_fine).mask(conflict.notna(), conflict),
            label=rows.given_label,
            split=rows.official_split,
            copy_of=rows.copy_of.map(kept).mask(conflict.notna()),
            flags=quality_flags(rows),
            photograph=photograph,
            in_train=in_train.where(rows.official_split.isin(["val", "test"])),
        )

    @cached_property
    def photos(self) -> pd.DataFrame:
        """The readable ones, each kept photo before its copies."""
        photos = self.files[self.files.photograph.notna()]
        return photos.sort_values(["copy_of", "file"], na_position="first")

    @cached_property
    def leaks(self) -> dict[str, Leak]:
        rows = self.manifest
        found = {split: leak(rows, rows.official_split, split) for split in ("val", "test")}
        return {split: counts for split, counts in found.items() if counts.photos}

    @cached_property
    def counts(self) -> dict[str, int]:
        statuses = self.files.status
        return {
            "photos": len(self.photos),
            "distinct": self.photos.photograph.nunique(),
            "copies": len(self.photos) - self.photos.photograph.nunique(),
            "conflicts": self.files.photograph[statuses == Status.CONFLICT].nunique(),
            "flagged": int(self.photos["flags"].notna().sum()),
            "unusable": int(statuses.isin([Status.REJECTED, Status.UNREADABLE]).sum()),
        }

    def summary(self) -> list[str]:
        lines = [
            "{photos:,} photos: {distinct:,} distinct, and {copies:,} copies of them",
            "{conflicts:,} under conflicting labels",
            "{flagged:,} flagged for quality, and {unusable:,} blank, tiny or unreadable",
        ]
        leaks = [
            f"{split}: {found.copies:,} of {found.photos:,} photos "
            f"({found.copies / found.photos:.1%}) have a copy in train"
            for split, found in self.leaks.items()
        ]
        return [line.format(**self.counts) for line in lines] + (leaks or [NO_SPLITS])

    def as_csv(self) -> bytes:
        table = self.files[_COLUMNS].astype(object).fillna("")
        return write_table(_COLUMNS, table.itertuples(index=False))
