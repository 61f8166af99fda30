"""What `pestline.open` gives. It only reads, so it is safe while a night runs."""

from collections.abc import Callable
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

import pandas as pd
from PIL import Image

from pipeline.dataset.devices import Devices
from pipeline.dataset.manifest import SPLITS, included
from pipeline.errors import PestlineError
from pipeline.formats.columns import among
from pipeline.releases.changes import data_of
from pipeline.sightings.counts import count
from pipeline.sightings.individuals import Census
from pipeline.sightings.sheets import sighting_tables
from pipeline.store.index import Store
from pipeline.workspace.paths import Workspace
from pipeline.workspace.stage_versions import check_format

if TYPE_CHECKING:
    from training.data.torch_split import TorchSplit


class OpenRelease:
    def __init__(self, folder: str | PathLike[str], version: str | int | None) -> None:
        self._workspace = Workspace.at(folder)
        check_format(self._workspace)
        self._is_newest = version is None
        self.tag, self.manifest = data_of(
            self._workspace, None if version is None else str(version)
        )

    def __repr__(self) -> str:
        return f"<{self.tag} of {self._workspace.root}>"

    @cached_property
    def classes(self) -> list[str]:
        """A class's number is its place here."""
        return sorted(included(self.manifest).label.unique())

    @cached_property
    def sightings(self) -> pd.DataFrame:
        """As `pestline counts --sightings` writes them, with curators' labels as they are now."""
        tables = sighting_tables(self._census, self._files, Devices.load(self._workspace.devices))
        return pd.concat(tables, ignore_index=True)

    @cached_property
    def counts(self) -> pd.DataFrame:
        """Of individuals, by date, device and label."""
        return count(self._census, self._files)

    def split(self, name: str, transform: Callable[[Image.Image], Any] | None = None) -> TorchSplit:
        """Pairs of a photo and its class's number. With no `transform`, a photo is a tensor."""
        from training.data.torch_split import TorchSplit

        if name not in SPLITS:
            raise PestlineError(f"There is no split {name!r}; the splits are {', '.join(SPLITS)}.")
        photos = included(self.manifest)
        photos = photos[photos.split == name].reset_index(drop=True)
        places = Store(self._workspace.store).locate_released(photos)
        return TorchSplit(photos, places, self.classes, transform)

    @cached_property
    def _census(self) -> Census:
        return Census.load(self._workspace)

    @cached_property
    def _files(self) -> pd.DataFrame:
        """Frames without boxes make no release, so the newest has all that have come since."""
        files = self._census.survey.used_files
        return files if self._is_newest else files[among(files.index, self.manifest.id)]
