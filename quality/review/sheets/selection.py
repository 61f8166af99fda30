"""Photos chosen by where and when they were taken."""

from dataclasses import astuple, dataclass
from datetime import date

import pandas as pd

from pipeline.dataset.devices import device_key
from pipeline.dataset.manifest import Status
from pipeline.errors import PestlineError
from pipeline.formats.columns import among
from pipeline.formats.prose import count_of
from quality.review.curated import Curated


@dataclass(frozen=True)
class Selection:
    device: str | None = None
    source: str | None = None
    prefix: str | None = None
    labelled: str | None = None
    since: date | None = None
    until: date | None = None  # That day included.

    def __bool__(self) -> bool:
        return any(part is not None for part in astuple(self))

    def among(self, curated: Curated) -> tuple[list[str], list[str]]:
        """The ids of the kept photos that fit, and sentences on what was passed over."""
        files, notes = curated.inventory.files, []
        files = files.assign(label=curated.photos.label[files.id].to_numpy())
        if self.device is not None:
            names = files.device.dropna().unique()
            own = [name for name in names if device_key(name) == device_key(self.device)]
            files = files[files.device.isin(own)]
        if self.source is not None:
            files = files[files.source == self.source]
        if self.prefix is not None:
            files = files[files.key.str.startswith(self.prefix)]
        if self.labelled is not None:
            files = files[files.label == curated.class_name(self.labelled)]
        if self.since or self.until:
            if undated := int(files.taken.isna().sum()):
                notes.append(f"Passed over, with no date: {count_of(undated, 'file')}.")
            days = files.taken.dt.normalize()
            files = files[
                days.between(pd.Timestamp(self.since or "0001"), pd.Timestamp(self.until or "9999"))
            ]
        if files.empty:
            raise PestlineError(" ".join(["No photo fits that selection.", *notes]))
        is_copy = (files.copy_of == files.id) | files.id.isin(curated.copy_of)
        kept = pd.Index(files.id[~is_copy]).unique()
        if others := int((~among(files.id[is_copy].map(curated.kept), kept)).sum()):
            notes.append(
                f"Passed over, as copies of photos outside it: {count_of(others, 'file')}."
            )
        return kept.tolist(), notes


def without_frames(curated: Curated, photos: list[str]) -> list[str]:
    """A frame has no label of its own. Its crops do."""
    return [photo for photo in photos if curated.status(photo) != Status.FRAME]
