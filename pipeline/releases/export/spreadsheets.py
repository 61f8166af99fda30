"""Counts and their sightings, as two CSV files."""

from pathlib import Path

import pandas as pd

from pipeline.dataset.devices import Devices
from pipeline.formats.prose import count_of
from pipeline.releases.export.staging import staged_as
from pipeline.sightings.individuals import Census
from pipeline.sightings.sheets import counts_csv, write_sightings
from pipeline.workspace.paths import Workspace


def export_counts(
    workspace: Workspace, census: Census, files: pd.DataFrame, counts: pd.DataFrame, folder: Path
) -> str:
    """Returns a sentence on what was written."""
    devices = Devices.load(workspace.devices)
    with staged_as(folder) as staged:
        (staged / "counts.csv").write_bytes(counts_csv(counts, devices))
        total = write_sightings(census, files, devices, staged / "sightings.csv")
    return f"Wrote {count_of(len(counts), 'count')} and {count_of(total, 'sighting')} to {folder}."
