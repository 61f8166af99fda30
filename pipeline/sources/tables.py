"""Matches a source's label tables and annotations with its photos."""

import math
import posixpath
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from pipeline.sources.claims import Claim, Form
from pipeline.sources.keys import Keys


class Table(NamedTuple):
    """One version of a table or an annotation file."""

    key: str
    id: str
    claims: list[Claim]
    arrived: float  # The night on which the first version came.
    since: float  # The night on which this one came,
    until: float  # and the one on which another replaced it.
    is_present: bool


class Note(NamedTuple):
    text: str
    is_doubt: bool = False  # Someone should look at it.


class Matches(NamedTuple):
    claims: dict[str, list[tuple[Table, Claim]]]  # By the photo's key.
    notes: dict[tuple[str, str], Note]  # By the key and id of each table that is in force.
    unmatched: list[Table]  # Those with rows, of which none names a photo.


def match_tables(tables: Sequence[Table], photos: Iterable[str]) -> Matches:
    matches = Matches(defaultdict(list), {}, [])
    keys = Keys(photos if tables else ())
    names = {
        posixpath.dirname(table.key): {claim.file: claim.label for claim in table.claims}
        for table in tables
        if table.until == math.inf and _form(table) == Form.NAME
    }
    for table in tables:
        claims = list(_named(table, names))
        labelled, missed = set(), defaultdict(list)
        meanings = {file: keys.meant(table.key, file) for file in {claim.file for claim in claims}}
        for claim in claims:
            meant = meanings[claim.file]
            if len(meant) != 1:
                missed["several files" if meant else "no file yet"].append(claim)
                continue
            for key in meant[0]:
                matches.claims[key].append((table, claim))
                labelled.add(key)
        if table.until == math.inf:
            matches.notes[table.key, table.id] = _note(table, claims, len(labelled), missed)
            if claims and not labelled and _form(table) == Form.ROW and table.is_present:
                matches.unmatched.append(table)
    return matches


def _form(table: Table) -> str:
    return table.claims[0].form if table.claims else Form.ROW


def _named(table: Table, names: dict[str, dict[str, str]]) -> Iterator[Claim]:
    """Its claims on photos. A class's number is looked up in the nearest list at or above it."""
    folder = posixpath.dirname(table.key)
    while folder and folder not in names:
        folder = posixpath.dirname(folder)
    for claim in table.claims:
        if claim.form == Form.NUMBERED:
            yield claim._replace(label=names.get(folder, {}).get(claim.label, ""))
        elif claim.form != Form.NAME:
            yield claim


def _note(table: Table, claims: list[Claim], labelled: int, missed: dict[str, list[Claim]]) -> Note:
    form = _form(table)
    if form == Form.NAME:
        return Note("the names of the annotations' classes")
    if any(claim.form == Form.NUMBERED and not claim.label for claim in claims):
        return Note("it numbers classes that no data.yaml or classes.txt names: upload one", True)
    if form != Form.ROW:
        if unsure := missed.get("several files"):
            return Note(
                f"'{unsure[0].file}' may be several files: upload it beside its frames", True
            )
        if labelled:
            awaited = len({claim.file for claim in missed.get("no file yet", ())})
            more = f", and of {awaited:,} that have not come" if awaited else ""
            return Note(f"an annotation of {labelled:,} files{more}")
        if not any(claim.boxes or claim.label for claim in claims):
            return Note("not a photo")  # An empty file need not be an annotation.
        return Note("an annotation that matches no one photo: upload it beside its photos", True)
    faults = "".join(
        f"; {len(rows):,} of its rows match {fault}, first row {rows[0].row} ('{rows[0].file}')"
        for fault, rows in missed.items()
    )
    is_doubt = "several files" in missed or bool(missed and not labelled)
    remedy = ": name each photo by its path from the table's folder" if is_doubt else ""
    return Note(f"a label table for {labelled:,} files{faults}{remedy}", is_doubt)
