"""Tables that people keep in spreadsheets: read however they were saved, written as plain text."""

import codecs
import csv
import io
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice

from pipeline.errors import PestlineError

_DELIMITERS = ",;\t|"
_TITLE_ROWS = 30
_WORKBOOK_STARTS = (b"PK\3\4", b"\xd0\xcf\x11\xe0")  # .xlsx and .ods; .xls
_UNFINISHED_MERGE = re.compile(r"^(<{7}|>{7}) ", re.MULTILINE)
# What other encodings look like when read as Windows-1252, and Western text does not.
_GARBLED = re.compile(
    r"""[ÂÃ][^\0-\x7f] | [À-ÿ]{3} | [à-ÿ][À-Þ] | [ÐÞð][À-ÿ] | [À-ÿ][ÐÞð]
      | [^\0-\x7f][¢-ª¬-³µ-º¼-¾×÷] | [¢-ª¬-³µ-º¼-¾×÷][À-ÿ] | [a-z][£¥¹³¼-¾][a-z]""",
    re.VERBOSE,
)
_YES = {"", "yes", "y", "true", "1", "x", "active", "wahr", "vrai", "verdadero"}
_NO = {"no", "n", "false", "0", "inactive", "falsch", "faux", "falso"}

Grid = Iterable[list[str]]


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
    decoded = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"])
    text, is_unicode = decoded.unicode_markup, str(decoded.original_encoding).startswith("utf")
    if text is None or "\0" in text:
        raise TableError("it is not plain text; save it as CSV UTF-8")
    if not is_unicode and (decoded.original_encoding != "windows-1252" or _GARBLED.search(text)):
        raise TableError("its encoding is neither UTF-8 nor Windows-1252; save it as CSV UTF-8")
    return text


def read_table(
    data: bytes, headers: Mapping[str, Sequence[str]], required: Sequence[Collection[str]]
) -> list[Row]:
    """The rows below the header, of a CSV file or of each sheet of a workbook that has one.

    `headers` gives the headers that each field may have, the preferred one first. One that ends
    in `...` may go on, as with a unit. The header row must have a field from each collection in
    `required`.
    """
    if not data.startswith(_WORKBOOK_STARTS):
        return _rows(_csv_grid(as_text(data), headers), headers, required)
    tables, faults = [], []
    for sheet in _sheets(data):
        try:
            tables.append(_rows(sheet, headers, required))
        except NoHeaderError as fault:
            faults.append(fault)
    if faults and not tables:
        raise max(faults, key=lambda fault: len(fault.found))
    return list(chain(*tables))


def write_table(header: Sequence[str], rows: Iterable[Iterable[object]]) -> bytes:
    """CSV that a spreadsheet opens in the right encoding, and without running any cell."""
    return codecs.BOM_UTF8 + write_rows(chain([header], rows))


def write_rows(rows: Iterable[Iterable[object]]) -> bytes:
    """More rows for such a table."""
    text = io.StringIO()
    csv.writer(text).writerows([_inert(cell) for cell in row] for row in rows)
    return text.getvalue().encode()


def as_number(cell: str) -> float | None:
    """With a decimal point or comma, and any spaces between thousands."""
    text = unicodedata.normalize("NFKC", cell).replace(",", ".")
    text = re.sub(r"(?<=\d) (?=\d{3})", "", text)
    return float(text) if re.fullmatch(r"\d+(\.\d+)?(E[-+]\d\d?)?", text, re.IGNORECASE) else None


def is_active(row: Row) -> bool:
    """An empty cell means yes."""
    word = row.cells["active"].casefold()
    if word not in _YES | _NO:
        raise TableError(f"row {row.number} has active '{row.cells['active']}'; write yes or no")
    return word in _YES


def _inert(cell: object) -> object:
    is_formula = isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{cell}" if is_formula else cell


def _sheets(data: bytes) -> list[list[list[str]]]:
    from python_calamine import CalamineError, CalamineWorkbook

    def as_typed(cell: object) -> str:
        return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheets = [
            book.get_sheet_by_name(name, load_merged_cells=False).to_python(False)
            for name in book.sheet_names
        ]
    except CalamineError as error:
        raise TableError(f"the workbook cannot be read ({error}); save it as CSV UTF-8") from None
    return [[list(map(as_typed, row)) for row in sheet] for sheet in sheets]


def _csv_grid(text: str, headers: Mapping[str, Sequence[str]]) -> Iterator[list[str]]:
    """Under the delimiter that shows the most fields."""
    if marker := _UNFINISHED_MERGE.search(text):
        line = text.count("\n", 0, marker.start()) + 1
        raise TableError(f"line {line} is one of git's conflict markers; finish the merge")

    def reader(text: str, delimiter: str, strict: bool) -> Grid:
        lines = io.StringIO(text, newline="")
        return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)

    def fields_shown(delimiter: str) -> tuple[int, int]:
        start = reader(text[: csv.field_size_limit()], delimiter, strict=False)
        number, header = _header(list(islice(start, _TITLE_ROWS)), headers)
        return len(_columns(header, headers)), -number

    delimiter = max(_DELIMITERS, key=fields_shown)
    if not fields_shown(delimiter)[0]:  # Then its quotes are none of our business.
        return
    # Typed tables pad their cells, which a strict reader would refuse after a closing quote.
    text = re.sub(f'(?<![^{delimiter}\r\n])( *+"(?:[^"]++|"")*+") *', r"\1", text)
    number = 1
    try:
        for cells in reader(text, delimiter, strict=True):
            yield cells
            number += 1
    except csv.Error as error:
        raise TableError(f"row {number} has a stray or unclosed quote ({error})") from None


def _rows(
    grid: Grid, headers: Mapping[str, Sequence[str]], required: Sequence[Collection[str]]
) -> list[Row]:
    lines = iter(grid)
    start = list(islice(lines, _TITLE_ROWS))
    header_row, header = _header(start, headers)
    columns = _columns(header, headers)
    for fields in required:
        if columns.keys().isdisjoint(fields):
            names = " or ".join(f"`{headers[field][0]}`" for field in fields)
            raise NoHeaderError(f"no column is headed {names}", columns)
    for field, place in columns.items():
        if [_plain(cell) for cell in header].count(_plain(header[place])) > 1:
            raise TableError(f"two columns could be the {field}: remove one `{header[place]}`")
    rows = []
    for number, cells in enumerate(chain(start[header_row:], lines), header_row + 1):
        if not "".join(cells).strip() or cells == header:
            continue
        if "".join(cells[len(header) :]).strip():
            raise TableError(
                f"row {number} has more cells than the header: "
                "put quotes around text that holds the sign that separates cells"
            )
        cells += [""] * len(header)
        found = {field: cells[at].replace("\xa0", " ").strip() for field, at in columns.items()}
        rows.append(Row(number, dict.fromkeys(headers, "") | found))
    return rows


def _header(start: list[list[str]], headers: Mapping[str, Sequence[str]]) -> tuple[int, list[str]]:
    """The first row of those that name the most fields, and its number."""
    return max(enumerate(start, 1), key=lambda row: len(_columns(row[1], headers)), default=(0, []))


def _columns(cells: list[str], headers: Mapping[str, Sequence[str]]) -> dict[str, int]:
    plain = [_plain(cell) for cell in cells]
    places = {
        field: [at for name in names for at in _places(name, plain)]
        for field, names in headers.items()
    }
    return {field: found[0] for field, found in places.items() if found}


def _places(name: str, headers: list[str]) -> list[int]:
    plain, is_start = _plain(name), name.endswith("...")
    return [
        at for at, own in enumerate(headers) if own == plain or (is_start and own.startswith(plain))
    ]


def _plain(header: str) -> str:
    return re.sub(r"[\W_]", "", header.casefold())
