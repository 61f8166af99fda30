"""Counts and sightings as CSV files, for spreadsheets."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from pipeline.dataset.devices import Devices
from pipeline.formats.spreadsheet import write_rows, write_table
from pipeline.sightings.individuals import Census
from pipeline.sightings.tables import EDGES, NAME

_COUNTS = ["date", "device", "site", "label", "count", "unsure"]
_SIGHTINGS = [
    *("source", "file", "device", "site", "date", "time", "arrival"),
    *(*EDGES, "score", "found_by", "track", "id", *NAME),
]


def counts_csv(counts: pd.DataFrame, devices: Devices) -> bytes:
    return write_table(_COUNTS, _cells(_with_sites(counts, devices)[_COUNTS]))


def sighting_tables(
    census: Census, files: pd.DataFrame, devices: Devices
) -> Iterator[pd.DataFrame]:
    """A part at a time, since a year has millions. One is empty if there are none."""
    if files.empty:
        yield pd.DataFrame(columns=_SIGHTINGS).astype({"date": "datetime64[ms]"})
    for rows in census.sightings(files.index):
        rows = rows.assign(file=rows.key, time=rows.taken, id=rows.crop)
        rows = rows.assign(arrival=rows.arrival.dt.floor("s"))
        numbers = rows[["score", "confidence"]].astype(float).round(3)
        yield _with_sites(rows.assign(**numbers), devices)[_SIGHTINGS]


def write_sightings(census: Census, files: pd.DataFrame, devices: Devices, path: Path) -> int:
    """Returns their number."""
    total = 0
    with path.open("wb") as file:
        file.write(write_table(_SIGHTINGS, []))
        for rows in sighting_tables(census, files, devices):
            file.write(write_rows(_cells(rows)))
            total += len(rows)
    return total


def _with_sites(rows: pd.DataFrame, devices: Devices) -> pd.DataFrame:
    sites = {name: devices.get(name).site for name in rows.device.dropna().unique()}
    return rows.assign(site=rows.device.map(sites))


def _cells(rows: pd.DataFrame) -> Iterator[tuple[object]]:
    rows = rows.assign(date=rows.date.dt.date)
    return rows.astype(object).where(rows.notna(), None).itertuples(index=False)
