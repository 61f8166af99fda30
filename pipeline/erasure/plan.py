"""`.pestline/erasure.json`: all that an erasure needs to know, kept until it has finished.

What it is read from is changed on the way, so a run that was killed could not work it out again.
"""

import re
from collections.abc import Callable
from functools import cache, cached_property

import numpy as np
import pandas as pd

from pipeline.dataset.erased import Erased
from pipeline.formats.json_file import JsonFile

File = tuple[str, str, str]  # Source, key and id, which is empty for one that was never fetched.

_WITHHELD = "this named something that has been erased"


class ErasurePlan(JsonFile):
    files: set[File]
    gone: set[str]  # The ids of photos and crops whose pixels go: no file that stays has them.
    tables: dict[str, str | None]  # By `stored_as`, what is left of each table that changes.
    names: set[str]  # As a sentence would give them.
    devices: set[str]  # Those of which nothing stays.
    unlisted: set[str]  # Those that leave `devices.csv`.
    unsurveyed: set[str]  # The photos whose sightings go.
    unmatched: set[str]  # Photos that were dropped for one that goes.
    erased: Erased  # As it will be.
    is_recorded: bool = False  # All that the workspace held has been committed.

    def has(self, rows: pd.DataFrame, id_column: str = "id") -> np.ndarray:
        """Which rows are of its `files`."""
        files = rows[["source", "key", id_column]].fillna("")
        return np.asarray(pd.MultiIndex.from_frame(files).isin(self.files))

    def withheld(self, text: str) -> str:
        """The text, unless it names a file or a device that is erased."""
        return _WITHHELD if self._names_a_file(text) or self._names_a_device(text) else text

    def withheld_in(self, reasons: pd.Series) -> pd.Series:
        """The same for files' reasons. They name no device, but may hold a number that is one."""
        named = list(filter(self._names_a_file, reasons.dropna().unique()))
        return reasons.mask(reasons.isin(named), _WITHHELD)

    @cached_property
    def _names_a_file(self) -> Callable[[str], bool]:
        return _finder(self.names)

    @cached_property
    def _names_a_device(self) -> Callable[[str], bool]:
        return _finder(self.devices)


def stored_as(id_: str, checksum: float) -> str:
    return f"{id_}-{checksum:.0f}"


def _finder(names: set[str]) -> Callable[[str], bool]:
    pattern = re.compile(rf"(?<!\w)({'|'.join(map(re.escape, names))})(?!\w)")
    return cache(lambda text: bool(names and pattern.search(text)))
