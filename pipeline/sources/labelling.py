"""What a source calls each of its photos: what its tables say, or else what its folders do."""

import posixpath
import re
from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from pipeline.dataset.taxonomy import Taxonomy, class_key, is_label, without_author
from pipeline.sources.claims import Claim, Form
from pipeline.sources.folders import LIST_IT, read_folders
from pipeline.sources.keys import within_reach
from pipeline.sources.tables import Table
from pipeline.sources.words import is_vague, names_an_insect, split_named

_LIST = re.compile(r"[,;|]|\s[+&/]\s|\s(?:and|or)\s")
_PLAIN_NAME = re.compile(r"[^\W\d_][\w .'-]*")
_FEWEST_TO_CONTRADICT = 3
# Insect Detect files each crop under its detector's guess, which is never a label.
_GUESSED = re.compile(r"(_crops\.zip/.*|(^|/)insect/|(^|/)crops?/[^/]+/)[^/]*_ID\d+_crop\.\w+$")


class SourceFile(NamedTuple):
    key: str
    night: float  # When it came.
    claims: Sequence[Claim]


class Said(NamedTuple):
    labels: tuple[str, ...]  # Several, if they disagree.
    doubt: str | None  # What was not taken for a label, and what would settle it.
    device: str | None
    split: str | None


def read_source(
    files: Sequence[SourceFile], layout: str, taxonomy: Taxonomy, unmatched: Sequence[Table] = ()
) -> list[Said]:
    """`unmatched` are the source's tables of which no row names a photo."""
    folders = [posixpath.dirname(file.key) for file in files]
    cells = {claim.label for file in files for claim in file.claims}
    tabled = cells | {claim.label for table in unmatched for claim in table.claims}
    readings = read_folders(set(folders), layout, taxonomy, tabled)
    filed = [
        None if _GUESSED.search(file.key) else readings[folder].label
        for file, folder in zip(files, folders, strict=True)
    ]
    vouched = {class_key(label) for label in tabled}
    known = vouched | {class_key(label) for label in set(filed) if label}
    doubted = {
        label: doubt
        for label, doubt in _doubted_folders(files, filed, unmatched).items()
        if label and class_key(label) not in vouched and not taxonomy.listed(label)
    }
    read_cell = cache(lambda cell: _read_cell(cell, taxonomy, known))

    said = []
    for file, folder, label in zip(files, folders, filed, strict=True):
        reading = readings[folder]
        # A box that says only "insect" does not take back what the folder says.
        claims = [
            c
            for c in file.claims
            if c.label and (c.form == Form.ROW or names_an_insect(c.label, taxonomy))
        ]
        if claims:
            read = [read_cell(claim.label) for claim in claims]
            labels = tuple(dict.fromkeys(label for own, _ in read for label in own))
            doubt = next((doubt for _, doubt in read if doubt), None)
        elif label in doubted:
            labels, doubt = (), doubted[label]
        else:
            labels = (label,) if label else ()
            doubts = [*(read_cell(claim.label)[1] for claim in file.claims), reading.doubt]
            is_settled = label or _GUESSED.search(file.key)
            doubt = None if is_settled else next(filter(None, doubts), None)
        device = next((claim.device for claim in file.claims if is_label(claim.device)), None)
        split = next((split_named(claim.split) for claim in file.claims if claim.split), None)
        said.append(Said(labels, doubt, device or reading.device, split or reading.split))
    return said


def _read_cell(
    cell: str, taxonomy: Taxonomy, known: set[str]
) -> tuple[tuple[str, ...], str | None]:
    """The labels in a cell, and a doubt."""
    if taxonomy.listed(cell):
        return (cell,), None
    if not is_label(cell):
        return (), None
    if is_vague(cell):
        return (), f"its label '{cell}' reads as no identification, not as a class: {LIST_IT}"
    name = without_author(cell)
    parts = [part.strip() for part in _LIST.split(name) if part.strip()]
    are_known = all(class_key(part) in known or taxonomy.listed(part) for part in parts)
    # "Black and white moth" is one name, unless both its parts are classes.
    is_list = are_known or (re.search("[,;|]", name) and all(map(_PLAIN_NAME.fullmatch, parts)))
    if len(parts) < 2 or not is_list:
        return (cell,), None
    doubt = f"its label '{cell}' reads as several, not as one class: {LIST_IT}"
    labels = tuple(part for part in parts if is_label(part))
    return (labels if len(set(map(class_key, labels))) > 1 else ()), doubt


def _doubted_folders(
    files: Sequence[SourceFile], filed: Sequence[str | None], unmatched: Sequence[Table]
) -> dict[str | None, str]:
    """Folders whose names the tables show to be something else than a class, each with why."""
    photos, tabled = Counter(filed), Counter[str | None]()
    first_night: dict[str | None, float] = {}
    for file, label in zip(files, filed, strict=True):
        tabled[label] += any(is_label(claim.label) for claim in file.claims)
        first_night[label] = min(file.night, first_night.get(label, file.night))
    doubted: dict[str | None, str] = {
        label: f"tables give most photos in '{label}' other labels, so it is no class: {LIST_IT}"
        for label, count in tabled.items()
        if count >= _FEWEST_TO_CONTRADICT and count > photos[label] / 2
    }
    reaches = within_reach([table.key for table in unmatched], [file.key for file in files])
    for table, places in zip(unmatched, reaches, strict=True):
        # A folder that was a class before the table came stays one: the table may only be early.
        for label in {filed[at] for at in places}:
            if label not in doubted and first_night[label] >= table.arrived:
                doubted[label] = (
                    f"{table.key} may be meant to label it, but matches no photo: correct that "
                    "table, or list the folders that are classes in taxonomy.csv"
                )
    return doubted
