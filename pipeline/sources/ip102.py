"""IP102's text files: `classes.txt` counts from 1, and the three lists count from 0."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from pipeline.dataset.taxonomy import spelling
from pipeline.errors import PestlineError
from pipeline.formats.spreadsheet import TableError, as_text
from pipeline.sources.claims import Claim, Form
from pipeline.sources.tables import Table

LICENCE = "IP102 (Wu, Zhan, Lai, Cheng and Yang, CVPR 2019): free for academic use only"
CLASSES = "classes.txt"
LISTS = {"train.txt": "train", "val.txt": "val", "test.txt": "test"}


def is_ip102_table(key: str) -> bool:
    """The detection set has lists of the same names, without labels."""
    return key.rpartition("/")[2] in (CLASSES, *LISTS) and "ImageSets/" not in key


def read_ip102_table(key: str, data: bytes) -> list[Claim]:
    """A list claims a class number for each file; `classes.txt` a name for each class number."""
    try:
        lines = [(n, line.strip()) for n, line in enumerate(as_text(data).splitlines(), 1)]
        lines = [(n, line) for n, line in lines if line]
        return _classes(lines) if key.endswith(CLASSES) else _list(lines)
    except TableError as error:
        raise PestlineError(f"IP102's {key} cannot be used: {error}.") from None


def _list(lines: list[tuple[int, str]]) -> list[Claim]:
    claims = []
    for number, line in lines:
        if not (match := re.fullmatch(r"(.+?)\s+(\d+)", line)):
            raise TableError(f"line {number} should read like `00002.jpg 0`")
        claims.append(Claim(number, match[1], str(int(match[2]))))
    return claims


def _classes(lines: list[tuple[int, str]]) -> list[Claim]:
    claims = []
    numbers: dict[str, int] = {}
    for line_number, line in lines:
        if not (match := re.fullmatch(r"0*([1-9]\d*)\s+(.+)", line)):
            raise TableError(f"line {line_number} should read like `1 rice leaf roller`")
        number, name = int(match[1]), match[2]
        if (first := numbers.get(spelling(name))) is not None:
            raise TableError(
                f"it names '{name}' as both {first} and {number}; upload the one of version 1.1"
            )
        if number in numbers.values():
            raise TableError(f"it has two classes numbered {number}; correct line {line_number}")
        numbers[spelling(name)] = number
        claims.append(Claim(line_number, str(number - 1), name))
    return claims


def detection_set(tables: Sequence[Table]) -> list[Table]:
    """The annotations, and `classes.txt` as the list of their names, wherever it lies."""
    annotations = [table for table in tables if not is_ip102_table(table.key)]
    return annotations and annotations + [
        table._replace(key=CLASSES, claims=[c._replace(form=Form.NAME) for c in table.claims])
        for table in tables
        if table.key.endswith(CLASSES)
    ]


def ip102_claims(
    source: str, tables: Mapping[str, Sequence[Claim]]
) -> dict[str, list[tuple[str, str]]]:
    """For each file name, its class name and official split."""
    names: dict[str, str] = {}
    for key, claims in tables.items():
        if key.endswith(CLASSES):
            names |= {claim.file: claim.label for claim in claims}
    listed = defaultdict(list)
    for key, claims in tables.items():
        for claim in claims if (split := LISTS.get(posixpath.basename(key))) else ():
            if claim.label not in names:
                fault = f"has no class {int(claim.label) + 1}" if names else "is missing"
                raise PestlineError(
                    f"In the source `{source}`, line {claim.row} of {key} has label {claim.label}, "
                    f"but classes.txt {fault}: upload IP102's classes.txt beside its photos."
                )
            listed[posixpath.basename(claim.file)].append((names[claim.label], str(split)))
    return listed
