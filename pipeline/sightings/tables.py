"""`data/sightings/`: three tables, to each of which a survey adds a *part* that never changes.

A later row for the same file or track replaces an earlier one. `docs/survey.md` has the columns.
"""

from collections.abc import Collection, Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import pandas as pd
import pyarrow as pa

from pipeline.errors import PestlineError
from pipeline.formats import parquet
from pipeline.workspace.dvc_state import locked_inputs
from pipeline.workspace.outputs import OutputWriter
from pipeline.workspace.paths import Workspace

SOURCE, CURATOR = "source", "curator"  # What gave a box or a label, if no finder or model did.
EDGES = ["left", "top", "right", "bottom"]

_TIME = pa.timestamp("ms")
_FILE = {
    "source": pa.string(),
    "key": pa.string(),
    "device": pa.string(),
    "taken": _TIME,
    "arrival": _TIME,
    "date": _TIME,
    "found_by": pa.string(),
}
_BOX = dict.fromkeys(EDGES, pa.float64())
_NAME = {
    "label": pa.string(),
    "confidence": pa.float32(),
    "sure": pa.bool_(),
    "unknown": pa.bool_(),
    "labelled_by": pa.string(),
}
FILE, NAME = list(_FILE), list(_NAME)

FILES = parquet.schema(
    1,
    photo=pa.string(),
    **_FILE,
    is_used=pa.bool_(),  # False for one that has since been rejected, or dropped as a copy.
    is_frame=pa.bool_(),
    wrong_clock=pa.bool_(),
    width=pa.int32(),
    height=pa.int32(),
    boxes=pa.string(),  # As in the manifest, and so is `label`.
    label=pa.string(),
    track=pa.string(),  # Of a photo that is no frame.
    found=pa.int32(),  # Its number of sightings.
)
SIGHTINGS = parquet.schema(
    1,
    photo=pa.string(),
    **_FILE,
    **_BOX,
    score=pa.float32(),
    is_faint=pa.bool_(),  # Below the finder's threshold. It only keeps a track together.
    look=pa.binary(),
    track=pa.string(),
    **_NAME,
)
TRACKS = parquet.schema(
    1,
    track=pa.string(),
    is_counted=pa.bool_(),  # False for one that was there before a new finder first saw it.
    first=pa.string(),  # The photo that dates it.
    photo=pa.string(),  # The one that shows it best, with `crop`, the id that curators decide on.
    crop=pa.string(),
    **_BOX,
    **_NAME,
    picture=pa.binary(),  # A small JPEG of the crop.
)
_SCHEMAS = {"sightings": SIGHTINGS, "tracks": TRACKS, "files": FILES}


class Part(NamedTuple):
    sightings: pd.DataFrame
    tracks: pd.DataFrame
    files: pd.DataFrame


def given_names(labels: pd.Series, by: pd.Series) -> pd.DataFrame:
    """The `NAME` of tracks that people have labelled."""
    return pd.DataFrame({"label": labels, "sure": True, "unknown": False, "labelled_by": by})


class Survey:
    """The tables as they are when first read. Safe to use while a night adds to them."""

    def __init__(self, folder: Path, earlier: Self | None = None) -> None:
        """What an `earlier` one has read is not read again."""
        self._folder = folder
        self._read: dict[Path, pa.Table] = earlier._read if earlier else {}
        self.parts = sorted(int(path.name[:6]) for path in folder.glob("*-files.parquet"))

    @classmethod
    def load(cls, workspace: Workspace) -> Self:
        """A fresh clone must not pass for a network that has seen nothing."""
        has_run = workspace.stage_lock.exists() and locked_inputs(workspace, "survey")
        if has_run and not workspace.survey_state.exists():
            raise PestlineError("data/sightings is missing: restore it with `dvc pull`.")
        return cls(workspace.sightings)

    @cached_property
    def files(self) -> pd.DataFrame:
        """By photo, each with its `part`."""
        return self._latest("files", "photo", FILES.names)

    @cached_property
    def used_files(self) -> pd.DataFrame:
        return self.files[self.files.is_used]

    @cached_property
    def tracks(self) -> pd.DataFrame:
        """By track, without pictures. One `is_void` if its first photo was surveyed again since."""
        rows = self._latest("tracks", "track", TRACKS.names[:-1])
        surveyed = self.files.part.reindex(rows["first"]).to_numpy()
        return rows.assign(is_void=surveyed > rows.part)

    def sightings(self, photos: Collection[str], columns: list[str]) -> Iterator[pd.DataFrame]:
        """Those of one part at a time. `columns` begin with `photo`."""
        for part, own in self.files.loc[list(photos)].groupby("part"):
            rows = parquet.read([self._path(part, "sightings")], SIGHTINGS, columns)
            yield rows[rows.photo.isin(own.index)]

    def pictures(self, tracks: Collection[str]) -> dict[str, bytes]:
        """By track, for those in frames."""
        pictures: dict[str, bytes] = {}
        for part, own in self.tracks.loc[list(tracks)].groupby("part"):
            rows = parquet.read([self._path(part, "tracks")], TRACKS, ["track", "picture"])
            pictures |= dict(rows[rows.track.isin(own.index)].dropna().to_numpy())
        return pictures

    def extended(self, output: OutputWriter, part: Part) -> Survey:
        """A part counts from the moment that its `files` are written, so they are last."""
        number = max(self.parts, default=0) + 1
        for name, schema in _SCHEMAS.items():
            rows = getattr(part, name).reindex(columns=schema.names)
            rows = rows.astype({column: object for column in rows if rows[column].isna().all()})
            output.write(self._path(number, name).name, parquet.to_bytes(rows, schema))
        return Survey(self._folder, self)

    def _latest(self, name: str, key: str, columns: list[str]) -> pd.DataFrame:
        schema = _SCHEMAS[name]
        paths = [self._path(number, name) for number in self.parts]
        for path in set(paths) - self._read.keys():
            self._read[path] = parquet.read_arrow(path, schema, columns)
        parts = [self._read[path] for path in paths]
        numbers = pd.Index(self.parts, dtype="int64").repeat([len(part) for part in parts])
        table = parquet.joined(parts, schema, columns).to_pandas().assign(part=numbers)
        return table.drop_duplicates(key, keep="last").set_index(key)

    def _path(self, part: int, name: str) -> Path:
        return self._folder / f"{part:06d}-{name}.parquet"
