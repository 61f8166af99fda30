"""The photos to match. Each is named by its rank in the order in which photos are kept."""

from collections import defaultdict
from functools import cached_property

import numpy as np
import pandas as pd

from pipeline.dedupe.comparison import Matchable, Outline
from pipeline.photos.fingerprint import FINGERPRINT
from pipeline.store.index import Store


class Library:
    def __init__(self, store: Store, ranked: pd.DataFrame, moments: pd.DataFrame) -> None:
        self.photos = ranked
        self.ids: list[str] = ranked.index.tolist()
        self.ranks = {id_: rank for rank, id_ in enumerate(self.ids)}
        self._store = store
        self._places = store.photo_places(ranked)
        self._sizes = ranked[["original_width", "original_height"]].to_numpy()
        self._moments: dict[str, set[tuple[str, str]]] = defaultdict(set)
        for id_, clock, moment in moments[["id", "clock", "moment"]].to_numpy().tolist():
            self._moments[id_].add((clock, moment))

    @cached_property
    def fingerprints(self) -> np.ndarray:
        """The newest of each photo, by rank."""
        found = np.zeros(len(self.ids), (np.void, FINGERPRINT.itemsize))
        for id_, fingerprint in self._store.fingerprints():
            if id_ in self.ranks:
                found[self.ranks[id_]] = fingerprint
        return found.view(FINGERPRINT)

    def outline(self, rank: int) -> Outline:
        width, height = self._sizes[rank].tolist()
        moments = frozenset(self._moments.get(self.ids[rank], ()))
        return Outline(self.fingerprints[rank], (width, height), moments)

    def photo(self, rank: int) -> Matchable:
        return Matchable(self.outline(rank), self._places[rank].load())
