"""Tables that people keep in spreadsheets: read however they were saved, written as plain text."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from pipeline.errors import PestlineError

_DELIMITERS = ",;\t|"
_TITLE_ROWS = 30


class TableError(PestlineError):
    """The message is a phrase; the caller adds which file."""


class NoHeaderError(TableError):
    """No row names the required columns."""

    def __init__(self, message: str, found: Collection[str]) -> None:
        super().__init__(message)
        self.found = found


@dataclass(frozen=True)
class Row:
    number: int  # As a spreadsheet numbers it.
    cells: dict[str, str]  # By field, trimmed. A column that the table lacks reads as "".


def as_text(data: bytes) -> str:
    """What spreadsheets save: any Unicode with a byte order mark, UTF-8, or Windows-1252."""
    from bs4 import UnicodeDammit  # Here, since most workers meet no table.

    if not data:
        return ""
    text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup
    if text is None or "\0" in text:  # As in any workbook.
        raise TableError("it is not plain text; save it as CSV UTF-8")
    return text


def read_table(
    data: bytes, headers: Mapping[str, Sequence[str]], required: Sequence[Collection[str]]
) -> list[Row]:
    """The rows below the header.

    `headers` gives the headers that each field may have, the preferred one first. The header row
    is the first that has a field from each collection in `required`.
    """
    text = as_text(data)
    delimiter, header_row, header = _find_header(text, headers, required)
    columns = _columns(header, headers)
    for field, place in columns.items():
        if [_plain(cell) for cell in header].count(_plain(header[place])) > 1:
            raise TableError(f"two columns could be the {field}: remove one `{header[place]}`")
    rows = []
    number = header_row
    try:
        for number, cells in enumerate(_reader(text, delimiter, strict=True), 1):
            if number <= header_row or not "".join(cells).strip() or cells == header:
                continue
            if "".join(cells[len(header) :]).strip():
                raise TableError(
                    f"row {number} has more cells than the header: "
                    f"put quotes around text that holds {delimiter!r}"
                )
            cells += [""] * len(header)
            found = {
                field: cells[place].replace("\xa0", " ").strip() for field, place in columns.items()
            }
            rows.append(Row(number, dict.fromkeys(headers, "") | found))
    except csv.Error as error:
        raise TableError(f"row {number + 1} has a stray or unclosed quote ({error})") from None
    return rows


def write_table(header: Sequence[str], rows: Iterable[Iterable[object]]) -> bytes:
    """CSV that a spreadsheet opens in the right encoding, and without running any cell."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(header)
    writer.writerows([_inert(cell) for cell in row] for row in rows)
    return text.getvalue().encode("utf-8-sig")


def _inert(cell: object) -> object:
    is_formula = isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{cell}" if is_formula else cell


def _reader(text: str, delimiter: str, strict: bool = False) -> Iterable[list[str]]:
    lines = io.StringIO(text, newline="")
    if strict:  # Typed tables pad their cells, which a strict reader would refuse after a quote.
        lines = io.StringIO(re.sub(f'" +(?=[{delimiter}\r\n]|$)', '"', text), newline="")
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _find_header(
    text: str, headers: Mapping[str, Sequence[str]], required: Sequence[Collection[str]]
) -> tuple[str, int, list[str]]:
    """The row that names the most fields, under the delimiter that shows the most."""
    start = text[: csv.field_size_limit()]
    candidates = [
        (delimiter, number, cells)
        for delimiter in _DELIMITERS
        for number, cells in enumerate(islice(_reader(start, delimiter), _TITLE_ROWS), 1)
    ]
    best = max(
        candidates,
        key=lambda candidate: (len(_columns(candidate[2], headers)), -candidate[1]),
        default=(",", 0, []),
    )
    found = _columns(best[2], headers)
    for fields in required:
        if found.keys().isdisjoint(fields):
            names = " or ".join(f"`{headers[field][0]}`" for field in fields)
            raise NoHeaderError(f"no column is headed {names}", found)
    return best


def _columns(cells: list[str], headers: Mapping[str, Sequence[str]]) -> dict[str, int]:
    plain = [_plain(cell) for cell in cells]
    places = {
        field: [plain.index(name) for name in map(_plain, names) if name in plain]
        for field, names in headers.items()
    }
    return {field: found[0] for field, found in places.items() if found}


def _plain(header: str) -> str:
    return re.sub(r"[\W_]", "", header.casefold())
