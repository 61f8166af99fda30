"""Which photo each row of a label table, or of an IP102 list, speaks of."""

import posixpath
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from pipeline.errors import PestlineError
from pipeline.sources import ip102
from pipeline.sources.label_tables import Claim


class Keys:
    """Finds the key that a person or a device means by a file's name."""

    def __init__(self, keys: Iterable[str]) -> None:
        self._by_path: dict[str, list[str]] = defaultdict(list)
        self._by_name: dict[str, list[str]] = defaultdict(list)
        for key in dict.fromkeys(keys):
            path = _folded(key)
            self._by_path[path].append(key)
            self._by_name[posixpath.basename(path)].append(key)

    def meant(self, table: str, file: str) -> list[str]:
        """More than one key means that the table is ambiguous.

        A path counts from the table's folder, or else from the source's root. A bare or partial
        path is looked for only below the table: elsewhere, `IMG_0001.jpg` is another photo.
        """
        folder = posixpath.dirname(table)
        if exact := [key for key in self._at(f"{folder}/{file}") if key.endswith(file)]:
            return exact
        if found := self._at(f"{folder}/{file}") or ("/" in _folded(file) and self._at(file)):
            return found
        below, path = _folded(folder) + "/" if folder else "", _folded(file)
        return [
            key
            for key in self._by_name.get(posixpath.basename(path), [])
            if _folded(key).startswith(below)
            and _one_ends_the_other(_folded(key).removeprefix(below), path)
        ]

    def _at(self, path: str) -> list[str]:
        return self._by_path.get(_folded(path), [])


def match_table(
    table: str, claims: Sequence[Claim], keys: Keys
) -> tuple[dict[str, list[Claim]], str]:
    """The claims by key, and a phrase on how well the table matched."""
    matched: dict[str, list[Claim]] = defaultdict(list)
    missed: dict[str, list[Claim]] = defaultdict(list)
    for claim in claims:
        meant = keys.meant(table, claim.file)
        if len(meant) == 1:
            matched[meant[0]].append(claim)
        else:
            missed["several files" if meant else "no file yet"].append(claim)
    notes = [
        f"; {len(rows):,} of its rows match {fault}, first row {rows[0].row} ('{rows[0].file}')"
        for fault, rows in missed.items()
    ]
    return matched, f"a label table for {len(matched):,} files" + "".join(notes)


def ip102_claims(
    source: str, tables: Mapping[str, Sequence[Claim]]
) -> dict[str, list[tuple[str, str]]]:
    """For each file name, its class name and official split."""
    names: dict[str, str] = {}
    for key, claims in tables.items():
        if key.endswith(ip102.CLASSES):
            names |= {claim.file: claim.label for claim in claims}
    listed = defaultdict(list)
    for key, claims in tables.items():
        for claim in claims if (split := ip102.LISTS.get(posixpath.basename(key))) else ():
            if claim.label not in names:
                fault = f"has no class {int(claim.label) + 1}" if names else "is missing"
                raise PestlineError(
                    f"In the source `{source}`, line {claim.row} of {key} has label {claim.label}, "
                    f"but classes.txt {fault}: upload IP102's classes.txt beside its photos."
                )
            listed[posixpath.basename(claim.file)].append((names[claim.label], str(split)))
    return listed


def _folded(path: str) -> str:
    path = unicodedata.normalize("NFKC", path).casefold().replace("\\", "/")
    return posixpath.normpath(path).lstrip("/")


def _one_ends_the_other(a: str, b: str) -> bool:
    return f"/{a}".endswith(f"/{b}") or f"/{b}".endswith(f"/{a}")
