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
    return write_table(_COUNTS, _cells(counts, devices, _COUNTS))


def write_sightings(census: Census, files: pd.DataFrame, devices: Devices, path: Path) -> int:
    """A part at a time, since a year has millions. Returns their number."""
    total = 0
    with path.open("wb") as file:
        file.write(write_table(_SIGHTINGS, []))
        for rows in census.sightings(files.index):
            rows = rows.assign(file=rows.key, time=rows.taken, id=rows.crop)
            rows = rows.assign(arrival=rows.arrival.dt.floor("s"))
            numbers = rows[["score", "confidence"]].astype(float).round(3)
            file.write(write_rows(_cells(rows.assign(**numbers), devices, _SIGHTINGS)))
            total += len(rows)
    return total


def _cells(rows: pd.DataFrame, devices: Devices, columns: list[str]) -> Iterator[tuple[object]]:
    sites = {name: devices.get(name).site for name in rows.device.dropna().unique()}
    rows = rows.assign(date=rows.date.dt.date, site=rows.device.map(sites))[columns]
    return rows.astype(object).where(rows.notna(), None).itertuples(index=False)
