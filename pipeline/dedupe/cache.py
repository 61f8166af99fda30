"""Fingerprints on disk. Any that is lost is made again from the store."""

import sqlite3
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from pipeline.dedupe.fingerprint import FINGERPRINT, fingerprint_all
from pipeline.progress import progress
from pipeline.stored import PhotoPlace
from pipeline.workers import Workers

_BATCH = 64


class Fingerprints:
    """Those of some photos, by their position. Only the ones in use are in memory."""

    def __init__(self, path: Path, ids: Sequence[str], places: Sequence[PhotoPlace]) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._places = places
        # The checksum tells a photo's pixels from those that it had at another `ingest.size`.
        self._keys = [f"{id_} {place.checksum}" for id_, place in zip(ids, places, strict=True)]
        self._database = sqlite3.connect(path)
        self._database.execute("CREATE TABLE IF NOT EXISTS fingerprints (key PRIMARY KEY, value)")

    def __iter__(self) -> Iterator[np.void]:
        return map(self.__getitem__, range(len(self._keys)))

    def __getitem__(self, position: int) -> np.void:
        query = "SELECT value FROM fingerprints WHERE key = ?"
        (value,) = self._database.execute(query, [self._keys[position]]).fetchone()
        return np.frombuffer(value, FINGERPRINT)[0]

    def make_missing(self, workers: Workers) -> None:
        """Each batch is saved as it comes, so that a killed run resumes."""
        known = {key for (key,) in self._database.execute("SELECT key FROM fingerprints")}
        missing = [position for position, key in enumerate(self._keys) if key not in known]
        missing.sort(key=lambda at: (self._places[at].shard.name, self._places[at].offset))
        batches = [missing[start : start + _BATCH] for start in range(0, len(missing), _BATCH)]
        jobs = ([self._places[at].load() for at in batch] for batch in batches)
        with progress("fingerprint", len(missing)) as advance:
            for batch, made in zip(batches, workers.map(fingerprint_all, jobs), strict=True):
                rows = [
                    (self._keys[at], one.tobytes()) for at, one in zip(batch, made, strict=True)
                ]
                with self._database:
                    self._database.executemany("INSERT INTO fingerprints VALUES (?, ?)", rows)
                advance(len(batch))

    def close(self) -> None:
        self._database.close()
