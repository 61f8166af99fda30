"""Label tables that arrive among the photos. Only the columns that we use are ever kept."""

import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from dateutil import parser

from pipeline.formats.spreadsheet import NoHeaderError, Row, TableError, read_table

_HEADERS = {
    "file": ["file", "file name", "file path", "image", "image name", "photo", "key", "path"],
    "label": ["label", "class", "class name", "species"],
    "device": ["device", "device id", "camera", "trap"],
    "time": ["time", "timestamp", "date time", "taken", "captured"],
    "date": ["date"],
    "track": ["track", "track id"],
    "confidence": ["confidence"],
}


class Claim(NamedTuple):
    """What one row says about one file."""

    row: int
    file: str
    label: str
    device: str = ""
    taken: str = ""  # ISO 8601
    track: str = ""


class NotALabelTableError(TableError):
    """Some other table, such as a sensor's log."""


def is_label_table(key: str) -> bool:
    return key.lower().endswith((".csv", ".tsv"))


def read_label_table(data: bytes, columns: Mapping[str, str]) -> list[Claim]:
    headers = _HEADERS | {field: [header] for field, header in columns.items()}
    try:
        rows = read_table(data, headers, [["file"], ["label"]])
    except NoHeaderError as error:
        hint = f"{error}; if it is a label table, name its headers under `columns` in params.yaml"
        if {"file", "label"}.isdisjoint(error.found):
            raise NotALabelTableError(hint) from None
        raise TableError(hint) from None
    if "label" not in columns and rows and all(map(_is_detection, rows)):
        raise NotALabelTableError("it holds a detector's guesses, which are never labels")
    rows = [row for row in rows if row.cells["file"]]
    return [
        Claim(
            row.number,
            row.cells["file"],
            row.cells["label"],
            row.cells["device"],
            taken,
            row.cells["track"],
        )
        for row, taken in zip(rows, _times(rows), strict=True)
    ]


def _is_detection(row: Row) -> bool:
    return bool(row.cells["track"] and re.fullmatch(r"0?[.,]\d+|1[.,]0+", row.cells["confidence"]))


def _times(rows: Sequence[Row]) -> list[str]:
    """A column has one order of day and month, so a single 25/06 settles it for all rows."""
    texts = [_time_text(row) for row in rows]
    readings, faults = [], []
    for day_first in (True, False):
        times = []
        for row, text in zip(rows, texts, strict=True):
            try:
                times.append(_time(text, day_first).isoformat() if text else "")
            except (ValueError, OverflowError):
                faults.append((row.number, text))
                break
        else:
            readings.append(times)
    if not readings:
        number, text = max(faults)
        raise TableError(f"row {number} has the time '{text}'; write it as 2025-06-01 22:15:00")
    for row, text, one, other in zip(rows, texts, readings[0], readings[-1], strict=True):
        if one != other:
            raise TableError(
                f"row {row.number} has the time '{text}', in which day and month could be either "
                "way round; write it as 2025-06-01 22:15:00"
            )
    return readings[0]


def _time_text(row: Row) -> str:
    date, time = row.cells["date"], row.cells["time"]
    return f"{date} {time}" if date and re.match(r"\d\d?:\d\d", time) else time


def _time(text: str, day_first: bool) -> datetime:
    """The time on the device's own clock, like the times in EXIF and in names."""
    text = re.sub(r"^(\d{4}):(\d\d):", r"\1-\2-", text)  # As EXIF writes it.
    if parts := re.match(r"(\d\d?)([-/.])(\d\d?)\2", text):
        day_first = day_first or parts[2] == "."
        if int(parts[3 if day_first else 1]) > 12:  # dateutil would swap them, unasked.
            raise ValueError(text)
    else:
        day_first = False
    # dateutil fills in what a text lacks, so a missing date would otherwise pass as today's.
    time = parser.parse(text, default=datetime.min, dayfirst=day_first, ignoretz=True)
    if time.year < 1900:
        raise ValueError(text)
    return time
