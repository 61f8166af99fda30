"""The photos to match. Each is named by its rank in the order in which photos are kept."""

import numpy as np
import pandas as pd

from pipeline.dedupe.comparison import Matchable, Outline
from pipeline.photos.fingerprint import FINGERPRINT
from pipeline.sources.layout import read_key
from pipeline.sources.params import Source
from pipeline.store.index import Store
from pipeline.store.records import Kind


class Library:
    def __init__(self, store: Store, ranked: pd.Index) -> None:
        photos = store.photos.loc[ranked]
        self.ids: list[str] = ranked.tolist()
        self.ranks = {id_: rank for rank, id_ in enumerate(self.ids)}
        self._places = store.photo_places(photos)
        self._sizes = photos[["original_width", "original_height"]].to_numpy()
        self._exif = list(
            zip(photos.camera.fillna("").tolist(), photos.taken.to_numpy(), strict=True)
        )
        self._sources = store.catalogue.sources
        files = store.index[store.index.kind == Kind.PHOTO]
        self._files: dict[str, list[tuple[str, str]]] = {}
        for id_, source, key in zip(
            files.id.tolist(), files.source.tolist(), files.key.tolist(), strict=True
        ):
            self._files.setdefault(id_, []).append((source, key))
        self.fingerprints = _fingerprints(store, self.ranks)

    def outline(self, rank: int) -> Outline:
        width, height = self._sizes[rank].tolist()
        return Outline(self.fingerprints[rank], (width, height), self._moments(rank))

    def photo(self, rank: int) -> Matchable:
        return Matchable(self.outline(rank), self._places[rank].load())

    def _moments(self, rank: int) -> frozenset[tuple[str, str]]:
        moments = set()
        camera, taken = self._exif[rank]
        if camera and not np.isnat(taken):  # Without a camera, it may be the time of an edit.
            moments.add((f"camera {camera}", str(taken)))
        for source, key in self._files[self.ids[rank]]:
            named = read_key(key, self._sources.get(source, Source(uri=source)).layout)
            if named.taken:
                # A tracker saves several crops a second.
                moment = key.rpartition("/")[2] if named.track else str(named.taken)
                moments.add((f"device {named.device}", moment))
        return frozenset(moments)


def _fingerprints(store: Store, ranks: dict[str, int]) -> np.ndarray:
    """The newest of each photo, by rank."""
    found = np.zeros(len(ranks), (np.void, FINGERPRINT.itemsize))
    for id_, fingerprint in store.fingerprints():
        if id_ in ranks:
            found[ranks[id_]] = fingerprint
    return found.view(FINGERPRINT)
