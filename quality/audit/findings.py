"""What an audit found, read from its manifest."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from pipeline.dataset.leak import Leak, leak
from pipeline.dataset.manifest import Status
from pipeline.formats.spreadsheet import write_table

_COLUMNS = ["file", "status", "reason", "label", "split", "copy_of", "group", "flags", "in_train"]


@dataclass(frozen=True)
class Findings:
    manifest: pd.DataFrame
    splits: pd.Series  # The folder's own, for each row.

    @cached_property
    def files(self) -> pd.DataFrame:
        """A row for each file, in the folder's terms: its own label and split, and no ids."""
        rows = self.manifest
        # An audit makes no data set, so no class is too small.
        is_fine = rows.status.isin([Status.INCLUDED, Status.WAITING])
        photograph = rows.copy_of.fillna(rows.id).where(rows.group.notna())
        kept = rows[rows.group.notna() & (rows.status != Status.COPY)].set_index("id").key
        is_train = rows.group.notna() & (self.splits == "train")
        in_train = pd.Series(index=rows.index, dtype="str")
        in_train[rows.group.isin(rows.group[is_train])] = "relative"
        in_train[photograph.isin(photograph[is_train])] = "copy"
        return rows.assign(
            file=rows.key,
            status=rows.status.mask(is_fine, "ok"),
            reason=rows.reason.mask(is_fine),
            label=rows.given_label,
            split=self.splits,
            copy_of=rows.copy_of.map(kept),
            photograph=photograph,
            in_train=in_train.where(self.splits.isin(["val", "test"])),
        )

    @cached_property
    def photos(self) -> pd.DataFrame:
        """The readable ones, each kept photo before its copies."""
        photos = self.files[self.files.photograph.notna()]
        return photos.sort_values(["copy_of", "file"], na_position="first")

    @cached_property
    def leaks(self) -> dict[str, Leak]:
        found = {split: leak(self.manifest, self.splits, split) for split in ("val", "test")}
        return {split: counts for split, counts in found.items() if counts.photos}

    @cached_property
    def counts(self) -> dict[str, int]:
        statuses = self.files.status
        return {
            "photos": len(self.photos),
            "distinct": self.photos.photograph.nunique(),
            "copies": int((statuses == Status.COPY).sum()),
            "conflicts": int((statuses == Status.CONFLICT).sum()),
            "flagged": int(self.photos["flags"].notna().sum()),
            "unusable": int(statuses.isin([Status.REJECTED, Status.UNREADABLE]).sum()),
        }

    def summary(self) -> list[str]:
        lines = [
            "{photos:,} photos: {distinct:,} distinct, and {copies:,} copies of them",
            "{conflicts:,} under conflicting labels",
            "{flagged:,} flagged for quality, and {unusable:,} blank, tiny or unreadable",
        ]
        return [line.format(**self.counts) for line in lines] + [
            f"{split}: {found.copies:,} of {found.photos:,} photos "
            f"({found.copies / found.photos:.1%}) have a copy in train"
            for split, found in self.leaks.items()
        ]

    def as_csv(self) -> bytes:
        table = self.files[_COLUMNS].astype(object).fillna("")
        return write_table(_COLUMNS, table.itertuples(index=False))
