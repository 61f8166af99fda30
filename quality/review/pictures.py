"""Each photo's picture, read from where it lies when it is asked for."""

from functools import cached_property, lru_cache

from pipeline.photos.stored import StoredPhoto
from pipeline.store.index import Store
from pipeline.store.places import PhotoPlace
from pipeline.workspace.paths import Workspace
from quality.review.inventory import Inventory

_SIGHTINGS_AT_ONCE = 500  # Reading one takes as long as reading its neighbours too.


class Pictures:
    def __init__(self, workspace: Workspace, inventory: Inventory) -> None:
        self._workspace = workspace
        self._inventory = inventory
        self._sightings = lru_cache(maxsize=8)(self._read_sightings)

    def __getitem__(self, photo: str) -> StoredPhoto:
        if photo in self.places:
            return self.places[photo].load()
        sightings = self._inventory.sightings
        page = sightings.index.get_indexer([photo])[0] // _SIGHTINGS_AT_ONCE
        return StoredPhoto.whole(self._sightings(page)[sightings.track[photo]])

    @cached_property
    def places(self) -> dict[str, PhotoPlace]:
        photos = self._inventory.photos
        places = Store(self._workspace.store).locate_released(photos.assign(id=photos.index))
        return dict(zip(photos.index.tolist(), places, strict=True))

    def _read_sightings(self, page: int) -> dict[str, bytes]:
        assert self._inventory.survey is not None
        start = page * _SIGHTINGS_AT_ONCE
        tracks = self._inventory.sightings.track.iloc[start : start + _SIGHTINGS_AT_ONCE]
        return self._inventory.survey.pictures(tracks)
