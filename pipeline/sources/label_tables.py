"""Label tables that arrive among the photos. Only the columns that we use are ever kept."""

import re
from collections.abc import Mapping, Sequence

from pipeline.dataset.taxonomy import is_label
from pipeline.formats.spreadsheet import NoHeaderError, Row, TableError, read_table
from pipeline.sources.boxes.table import with_boxes
from pipeline.sources.capture.table_times import read_times
from pipeline.sources.claims import GUESSES, Claim, NotALabelTableError

_HEADERS = {
    "file": ["file", "file name", "image", "image name", "image file", "photo", "image id", "key"],
    "path": [
        "file path",
        "path",
        "image path",
        "relative path",
        "folder",
        "directory",
        "subfolder",
    ],
    "label": ["label", "class name", "class label"],
    "class": ["class"],  # A label, unless it is the rank above the order.
    "binomial": ["scientific name", "taxon", "taxon name", "species name"],
    "species": ["species", "specific epithet"],
    "genus": ["genus"],
    "family": ["family"],
    "order": ["order"],
    "device": ["device", "device id", "camera", "trap"],
    "time": ["time", "timestamp", "date time", "taken", "captured"],
    "date": ["date"],
    "track": ["track", "track id"],
    "split": ["split", "subset"],
    "confidence": ["confidence", "conf", "probability"],
    "xmin": ["xmin", "x1", "left"],
    "ymin": ["ymin", "y1", "top"],
    "xmax": ["xmax", "x2", "right"],
    "ymax": ["ymax", "y2", "bottom"],
    "width": ["image width", "width"],
    "height": ["image height", "height"],
    "score": ["score"],
}
_NAMING = ["label", "class", "binomial", "species", "genus", "family"]
_NO_SPECIES = re.compile(r"spp?\.?", re.IGNORECASE)
_RANK = re.compile(
    r"insecta|arachnida|collembola|gastropoda|malacostraca|aves|mammalia", re.IGNORECASE
)


def is_label_table(key: str) -> bool:
    return key.lower().endswith((".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".ods"))


def read_label_table(data: bytes, columns: Mapping[str, str]) -> list[Claim]:
    """`columns` has the headers that the user has named, by field."""
    headers = _HEADERS | {field: [header] for field, header in columns.items()}
    naming = ["label"] if "label" in columns else _NAMING
    try:
        rows = read_table(data, headers, [["file", "path"], [*naming, "xmin"]])
    except NoHeaderError as error:
        hint = f"{error}; if it is a label table, name its headers under `columns` in params.yaml"
        if {"file", "path", *naming}.isdisjoint(error.found):
            raise NotALabelTableError(f"not a label table: {hint}") from None
        raise TableError(hint) from None
    if "label" not in columns and rows and _are_guesses(rows):
        if all(row.cells["track"] for row in rows):
            raise NotALabelTableError(GUESSES)
        raise TableError(
            "each row has a probability, as a model's guesses do; if people gave these labels, "
            "name the header of `label` under `columns` in params.yaml"
        )
    rows = [row for row in rows if _file(row)]
    labels = [row.cells["label"] for row in rows] if "label" in columns else _labels(rows)
    claims = [
        Claim(
            row.number,
            _file(row),
            label,
            row.cells["device"],
            taken,
            row.cells["track"],
            row.cells["split"],
        )
        for row, label, taken in zip(rows, labels, read_times(rows), strict=True)
    ]
    return with_boxes(claims, rows)


def _file(row: Row) -> str:
    """A second column may hold the file's folder, or its whole path."""
    file, path = row.cells["file"], row.cells["path"].rstrip("/\\")
    is_whole = re.split(r"[/\\]", path)[-1] == file or re.search(r"\.[A-Za-z]{3,4}$", path)
    if re.search(r"[/\\]", file) or not path:
        return file
    return path if is_whole or not file else f"{path}/{file}"


def _labels(rows: Sequence[Row]) -> list[str]:
    """From the one column that names the insects most finely. A row that lacks it has none."""
    filled = {field for row in rows for field, cell in row.cells.items() if cell}
    is_rank = {"order", "family", "genus"} & filled or any(
        _RANK.fullmatch(row.cells["class"]) for row in rows
    )
    if is_rank and filled.intersection(_NAMING[2:]):
        filled.discard("class")
    field = next((field for field in _NAMING if field in filled), "label")
    return [_species(row) if field == "species" else row.cells[field] for row in rows]


def _species(row: Row) -> str:
    genus, species = row.cells["genus"], row.cells["species"]
    if _NO_SPECIES.fullmatch(species):
        return ""
    is_epithet = is_label(genus) and is_label(species) and " " not in species
    return f"{genus} {species}" if is_epithet else species


def _are_guesses(rows: Sequence[Row]) -> bool:
    """A person who gives a confidence gives few values, such as 1 or 0.5, and no track."""
    values = {row.cells["confidence"] or (row.cells["xmin"] and row.cells["score"]) for row in rows}
    is_tracked = all(row.cells["track"] for row in rows)
    are_fractions = all(re.fullmatch(r"0?[.,]\d+|1([.,]0+)?", value) for value in values)
    return are_fractions and (is_tracked or any(len(value) > len("0.5") for value in values))
