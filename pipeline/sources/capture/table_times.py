"""The times in a label table, however a spreadsheet or a device wrote them."""

import re
from collections.abc import Sequence
from datetime import datetime
from functools import cache

from dateutil import parser

from pipeline.dataset.taxonomy import is_label
from pipeline.formats.spreadsheet import Row, TableError

_ADVICE = "write it as 2025-06-01 22:15:00"
_DAY_FIRST, _MONTH_FIRST, _YEAR_FIRST = "day", "month", "year"
_SHORT_DATE = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d+)")
# dateutil takes the dashes in 22-15-00 for a time zone.
_ODD_TIME = re.compile(
    r"(?<=\d[ T_])(\d\d?)[-_.h](\d\d)(?:[-_.m](\d\d))?(?=$|[-_.,+Zs ])(?:[-_.,]\d+)?"
)
_EARLIEST_SHORT_YEAR = 2010  # A year of two digits that comes out earlier was a day or a month.


def read_times(rows: Sequence[Row]) -> list[str]:
    """In ISO 8601. A column has one order of day, month and year, so one row can settle it."""
    texts = [_text(row) for row in rows]
    readings, faults = {}, []
    parse = cache(_parse)  # Most texts come out the same in every order, and parsing is slow.
    for order in (_DAY_FIRST, _MONTH_FIRST, _YEAR_FIRST):
        times = []
        for row, text in zip(rows, texts, strict=True):
            try:
                times.append(parse(_spelt_out(text, order)).isoformat() if text else "")
            except ValueError, OverflowError:
                faults.append((row.number, text))
                break
        else:
            readings[order] = times
    if not readings:
        number, text = max(faults)
        raise TableError(f"row {number} has the time '{text}'; {_ADVICE}")
    if len(readings) > 1 and not any(re.match(r"\d\d-", text) for text in texts):
        readings.pop(_YEAR_FIRST, None)  # Spreadsheets put a short year first only with dashes.
    for row, text, *times in zip(rows, texts, *readings.values(), strict=True):
        if len(set(times)) > 1:
            raise TableError(
                f"row {row.number} has the time '{text}', in which day and month, or year, could "
                f"be either way round; {_ADVICE}"
            )
    return next(iter(readings.values()))


def _text(row: Row) -> str:
    date, time = row.cells["date"], row.cells["time"]
    if not is_label(time):  # Such as NA.
        return ""
    return f"{date.removesuffix(' 00:00:00')} {time}" if date and _is_time_of_day(time) else time


def _is_time_of_day(text: str) -> bool:
    return bool(re.fullmatch(r"\d\d?(:\d\d.*|[-.]\d\d([-.]\d\d)?)", text))


def _spelt_out(text: str, order: str) -> str:
    """In a form that dateutil can read only one way."""
    text = re.sub(r"^(\d{4})[:_](\d\d)[:_]", r"\1-\2-", text)  # As EXIF writes it.
    if date := _SHORT_DATE.match(text):
        text = f"{_iso_date(date, order)}{text[date.end() :]}"
    return _ODD_TIME.sub(lambda time: f"{time[1]}:{time[2]}:{time[3] or 0}", text, count=1)


def _parse(text: str) -> datetime:
    """The time on the device's own clock, like the times in EXIF and in names."""
    # dateutil fills in what a text lacks, so a missing date would otherwise pass as today's.
    time = parser.parse(text.replace("_", " "), default=datetime.min, ignoretz=True)
    if time.year < 1900:
        raise ValueError(text)
    return time


def _iso_date(date: re.Match[str], order: str) -> str:
    first, sign, second, last = date.groups()
    if order == _YEAR_FIRST:
        year, month, day = first, second, last
    elif order == _DAY_FIRST or sign == ".":
        year, month, day = last, second, first
    else:
        year, month, day = last, first, second
    if len(year) == 2 and _EARLIEST_SHORT_YEAR <= 2000 + int(year) <= datetime.now().year + 1:
        year = f"20{year}"
    if len(year) != 4:
        raise ValueError(date[0])
    return datetime(int(year), int(month), int(day)).date().isoformat()
