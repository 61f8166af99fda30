"""`taxonomy.csv`, and which spellings are one class."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import lru_cache
from pathlib import Path
from typing import Self

from pipeline.errors import PestlineError
from pipeline.formats.spreadsheet import Row, TableError, as_number, is_active, read_table

HEADERS = {
    "name": ["class", "class name", "name", "label"],
    "synonyms": ["synonyms", "synonym"],
    "family": ["family"],
    "host_crop": ["host_crop", "host", "crop"],
    "advice": ["advice", "advice text"],
    "active": ["active", "is active"],
    "threshold": ["threshold", "threshold...", "alert threshold...", "action threshold..."],
    "scientific_name": ["scientific_name", "latin name"],
}
_NO_LABEL = {
    *("", "unlabelled", "unlabeled", "nolabel", "unknown", "unidentified", "notidentified"),
    *("undetermined", "indet", "indeterminate", "unclassified", "unsorted", "noid", "tbd"),
    *("na", "nan", "null", "none", "nil", "unbekannt", "unbestimmt", "inconnu", "desconocido"),
}
# As in "(Walker, 1863)", or in "Denis & Schiffermüller 1775" after a name of two words.
_AUTHOR = re.compile(
    r"\s*\([^()\d]+(1[7-9]|20)\d\d\)$"
    r"|(?<=[a-z]{3})(?: (?:de|van|von))? [A-ZÀ-Þ][^()\d]*(1[7-9]|20)\d\d$"
)


def tidy(label: str) -> str:
    return " ".join(unicodedata.normalize("NFC", label).split())


def without_author(label: str) -> str:
    words = tidy(label.replace("_", " "))
    author = _AUTHOR.search(words)
    is_after_a_name = author and (author[1] or " " in words[: author.start()]) and author.start()
    return words[: author.start()] if author and is_after_a_name else words


def spelling(label: str) -> str:
    """Equal for labels that differ only in case, spacing, underscores or Unicode form."""
    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", label).casefold())
    return re.sub(r"[\s_\u200b-\u200d\ufeff]", "", folded)


@lru_cache(maxsize=2**16)
def class_key(label: str) -> str:
    """Also equal where they differ in punctuation, but for that in a number, or in an author."""
    letters = spelling(without_author(label))
    return "".join(
        sign
        for at, sign in enumerate(letters)
        if not unicodedata.category(sign).startswith("P")
        or (letters[at - 1 : at].isdigit() and letters[at + 1 : at + 2].isdigit())
    )


def is_label(text: str) -> bool:
    """False for the words with which people say that they have none."""
    return class_key(text) not in _NO_LABEL


def closest_class(label: str, others: Iterable[str]) -> str | None:
    """Another class of which `label` could be a misspelling."""
    names = {class_key(other): other for other in others if other != label}
    close = get_close_matches(class_key(label), names, n=1, cutoff=0.85)
    return names[close[0]] if close else None


@dataclass(frozen=True)
class Taxon:
    name: str
    synonyms: tuple[str, ...] = ()
    family: str = ""
    host_crop: str = ""
    advice: str = ""
    active: bool = True
    threshold: int | None = None  # Individuals at one device in seven days.
    scientific_name: str = ""


class Taxonomy:
    """A class need not be listed: one that is not goes by its own name, and is active."""

    def __init__(self, taxa: Sequence[Taxon] = ()) -> None:
        self.taxa = tuple(taxa)
        self._by_spelling: dict[str, Taxon] = {}  # So that two rows can keep close names apart.
        self._by_key: dict[str, Taxon] = {}
        for taxon in taxa:
            for name in (taxon.name, *taxon.synonyms):
                self._by_key.setdefault(class_key(name), taxon)
                other = self._by_spelling.setdefault(spelling(name), taxon)
                if other != taxon:
                    raise TableError(
                        f"'{name}' is in the rows of both '{other.name}' and '{taxon.name}'; "
                        "keep it in one (to merge two classes, delete the row of one)"
                    )

    @classmethod
    def load(cls, path: Path) -> Self:
        if not path.exists():
            return cls()
        try:
            return cls([_taxon(row) for row in read_table(path.read_bytes(), HEADERS, [["name"]])])
        except TableError as error:
            raise PestlineError(f"{path.name}: {error}.") from None

    def taxon(self, label: str) -> Taxon:
        """The class that `label` means today."""
        return self.listed(label) or Taxon(tidy(label))

    def listed(self, label: str) -> Taxon | None:
        """A listed name is a class, whatever else it may look like."""
        return self._by_spelling.get(spelling(label)) or self._by_key.get(class_key(label))


def _taxon(row: Row) -> Taxon:
    cells = row.cells
    if not class_key(cells["name"]):
        raise TableError(f"row {row.number} needs a class name")
    # A comma separates too, but a Latin name may hold one: "Chilo suppressalis (Walker, 1863)".
    synonyms = re.split(r"[;|\n]|,(?!\s*\d)", cells["synonyms"])
    return Taxon(
        name=tidy(cells["name"]),
        synonyms=tuple(tidy(synonym) for synonym in synonyms if synonym.strip()),
        family=cells["family"],
        host_crop=cells["host_crop"],
        advice=cells["advice"],
        active=is_active(row),
        threshold=_threshold(row),
        scientific_name=tidy(cells["scientific_name"]),
    )


def _threshold(row: Row) -> int | None:
    """Not `1,000` or `1.000`, which are one in some languages and a thousand in others."""
    text = row.cells["threshold"]
    if not (is_label(text) or re.search(r"\d", text)):
        return None
    number = as_number(text)
    if number is not None and number.is_integer() and not re.search(r"[.,]\d{3}$", text):
        return int(number)
    raise TableError(
        f"row {row.number} has the threshold '{text}'; write a whole number in digits alone: "
        "the individuals at one device in seven days"
    )
