"""Counts of individuals, by date, device and label."""

import json
from collections.abc import Iterator
from datetime import date

import pandas as pd

from pipeline.errors import PestlineError
from pipeline.formats.columns import among
from pipeline.formats.prose import and_more, shown
from pipeline.photos.boxes import UNIDENTIFIED
from pipeline.sightings.individuals import Census

_WHERE = ["date", "device"]
_DEVICES_TO_NAME = 12


def count(census: Census, files: pd.DataFrame) -> pd.DataFrame:
    """Of the individuals that first appear in these surveyed files. `count` includes the `unsure`.

    A date whose frames show no new insect has a zero, and one without frames has no row.
    """
    own = census.individuals[among(census.individuals["first"], files.index)]
    own = own.assign(unsure=~own.sure & (own.label != UNIDENTIFIED))
    counts = own.groupby([*_WHERE, "label"], dropna=False, as_index=False).agg(
        count=("unsure", "size"), unsure=("unsure", "sum")
    )
    looked = files.loc[files.is_frame, _WHERE].drop_duplicates()
    zeros = looked[~looked.set_index(_WHERE).index.isin(counts.set_index(_WHERE).index)]
    counts = pd.concat([counts, zeros.assign(label=UNIDENTIFIED, count=0, unsure=0)])
    return counts.sort_values([*_WHERE, "label"], ignore_index=True)


def chosen(rows: pd.DataFrame, since: date | None, device: str | None) -> pd.DataFrame:
    """Of a table with `date` and `device`. A device that it does not know is a slip."""
    if device is not None:
        if device not in (known := sorted(rows.device.dropna().unique())):
            names = ", ".join(and_more(known[:_DEVICES_TO_NAME], len(known))) or "none yet"
            raise PestlineError(f"Nothing of a device '{device}' was surveyed. There are: {names}.")
        rows = rows[rows.device == device]
    return rows[rows.date >= pd.Timestamp(since)] if since else rows


def json_lines(counts: pd.DataFrame) -> Iterator[str]:
    rows = counts.assign(date=counts.date.dt.strftime("%Y-%m-%d")).astype(object)
    for row in rows.where(rows.notna(), None).to_dict("records"):
        yield json.dumps(row) + "\n"


def table_lines(counts: pd.DataFrame) -> Iterator[str]:
    if counts.empty:
        yield "No counts: nothing of these dates has been surveyed.\n"
        return
    names = [counts[name].fillna("-").map(shown).tolist() for name in ("device", "label")]
    wide, wider = (max(len("Device"), *map(len, own)) for own in names)
    dates = counts.date.dt.strftime("%Y-%m-%d")
    rows = zip(dates, *names, counts["count"], counts.unsure.replace(0, ""), strict=True)
    for day, device, label, total, unsure in (
        ("Date", "Device", "Label", "Count", "Unsure"),
        *rows,
    ):
        line = f"{day:10}  {device:{wide}}  {label:{wider}}  {total:>6}  {unsure:>6}"
        yield line.rstrip() + "\n"
