"""Searches every byte of a workspace and its remote for what should have been erased."""

import io
import subprocess
import tempfile
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from pipeline.dataset.predictions import Predictions
from pipeline.sightings.tables import Survey
from pipeline.store.index import Store
from testbed.site import Site

_SAMPLE = 48


def likenesses(site: Site, keys: Collection[str]) -> set[bytes]:
    """A piece of each thing that has been made from these files' pixels."""
    manifest, store = site.manifest(), Store(site.workspace.store)
    ids = set(manifest.id[manifest.key.isin(keys)]) - set(manifest.id[~manifest.key.isin(keys)])
    ids |= set(manifest.id[manifest.crop_of.isin(ids)])
    made = [
        store.read(row)
        for rows in (store.photos, store.crops, store.originals)
        for row in rows[rows.index.isin(ids)].itertuples()
    ]
    made += [data for id_, data in store.fingerprints() if id_ in ids]
    survey = Survey(site.workspace.sightings)
    made += survey.pictures(survey.tracks.index[survey.tracks.photo.isin(ids)]).values()
    if site.workspace.predictions.exists():
        rows = Predictions.read(site.workspace.predictions).rows
        made += [row.tobytes() for row in rows.embedding[rows.id.isin(ids)]]
    for path in site.workspace.features.glob("*/*.npz"):
        with np.load(path) as file:
            pairs = zip(file["keys"].astype(str), file["features"], strict=True)
            made += [features.tobytes() for key, features in pairs if key[:64] in ids]
    return set(map(_busiest, made))


def traces(needles: Collection[bytes], files: Iterable[tuple[str, bytes]]) -> dict[str, bytes]:
    """By file, one of the `needles` that it holds, packed or not."""
    found = {}
    for name, data in files:
        text = b"".join([name.encode(errors="surrogateescape"), data, *_unpacked(data)])
        if held := next((needle for needle in needles if needle in text), None):
            found[name] = held
    return found


def files_in(*folders: Path) -> Iterator[tuple[str, bytes]]:
    """And the objects of a git repository there. The uploads are the source's."""
    for folder in folders:
        for path in folder.rglob("*"):
            if path.is_file() and not path.is_relative_to(folder / "uploads"):
                yield str(path), path.read_bytes()
        if (folder / ".git").exists():
            yield f"{folder}/.git", _git_objects(folder)


def _busiest(data: bytes) -> bytes:
    """Plain stretches, and a JPEG's header, are in other photos too."""
    start = len(data) // 2 if data.startswith(b"\xff\xd8") else 0
    pieces = [data[at : at + _SAMPLE] for at in range(start, len(data), _SAMPLE)]
    return max(pieces, key=lambda piece: len(set(piece)))


def _unpacked(data: bytes) -> Iterator[bytes]:
    if data.startswith(b"PAR1") and data.endswith(b"PAR1"):
        for column in pq.read_table(io.BytesIO(data)).columns:
            for chunk in column.chunks:
                yield from (buffer.to_pybytes() for buffer in chunk.buffers() if buffer)
    elif data.startswith(b"# v2 git bundle"):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "bundle").write_bytes(data)
            subprocess.run(
                ["git", "clone", "-q", "--bare", "bundle", "git"], cwd=folder, check=True
            )
            yield _git_objects(Path(folder, "git"))


def _git_objects(repository: Path) -> bytes:
    command = ["git", "cat-file", "--batch-all-objects", "--batch"]
    return subprocess.run(command, cwd=repository, capture_output=True, check=True).stdout
