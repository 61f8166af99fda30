"""Which photo a table or an annotation means by a file's name."""

import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from urllib.parse import unquote, urlsplit

from pipeline.sources.layout import is_archive
from pipeline.sources.words import Meaning, meaning, split_named

_ENDING = re.compile(
    r"(\.(jpe?g|jfif|mpo|png|webp|hei[cf]|avif|tiff?|bmp|gif|nef|cr[23]|arw|dng))+$"
)
# What Roboflow puts after a name, and Label Studio before it.
_ADDED = re.compile(r"(_[a-z]{3,4})?\.rf\.[0-9a-z]{16,}$|^(?!\d{8})[0-9a-f]{8}-")


class Keys:
    def __init__(self, keys: Iterable[str]) -> None:
        self._by_path: dict[str, list[str]] = defaultdict(list)
        self._by_stem: dict[str, list[str]] = defaultdict(list)
        self._by_earlier_stem: dict[str, list[str]] = defaultdict(list)
        self._paths = {key: _folded(key) for key in keys}
        for key, path in self._paths.items():
            self._by_path[path].append(key)
            self._by_stem[stem := _stem(path)].append(key)
            if (earlier := _ADDED.sub("", stem)) != stem:
                self._by_earlier_stem[earlier].append(key)

    def meant(self, table: str, file: str) -> list[list[str]]:
        """The photos that it may mean: more than one makes the table ambiguous.

        A photo has several keys where an export has made several versions of it.

        A path counts from the table's folder, or else from the source's root. A bare or partial
        path is looked for only below the table: elsewhere, `IMG_0001.jpg` is another photo.
        """
        folder = posixpath.dirname(table)
        if file.startswith(("http://", "https://")):
            file = posixpath.basename(unquote(urlsplit(file).path))
        path, beside = _folded(file), self._by_path.get(_folded(f"{folder}/{file}"), [])
        exact = [key for key in beside if key.endswith(file)] or beside
        if found := exact or ("/" in path and self._by_path.get(path)):
            return [[key] for key in found]
        for scope in _scopes(folder):
            if photos := self._below(scope, path):
                own = [keys for keys in photos if _splits(keys[0]) & _splits(table)]
                return own or photos
        return []

    def _below(self, scope: str, path: str) -> list[list[str]]:
        folder, name, stem = *posixpath.split(path), _stem(path)

        def fitting(keys: Iterable[str], folder: str) -> list[str]:
            below = ((key, self._paths[key]) for key in keys)
            return [
                key
                for key, own in below
                if own.startswith(scope)
                and _one_ends_the_other(posixpath.dirname(own.removeprefix(scope)), folder)
            ]

        alike = fitting(self._by_stem.get(stem, ()), folder)
        same = [key for key in alike if posixpath.basename(self._paths[key]) == name]
        if not alike and (earlier := _ADDED.sub("", stem)) != stem:
            alike = fitting(self._by_stem.get(earlier, ()), "")  # In the other tool's folders.
        if alike:
            return [[key] for key in same or alike]
        versions = fitting(self._by_earlier_stem.get(stem, ()), folder)
        is_exported = all(".rf." in key for key in versions)
        return [versions] if versions and is_exported else [[key] for key in versions]


def within_reach(tables: Sequence[str], keys: Sequence[str]) -> Iterator[list[int]]:
    """For each table, the places in `keys` of the photos that are nearest to it."""
    paths = list(map(_folded, keys)) if tables else []
    for table in tables:
        below = (
            [at for at, path in enumerate(paths) if path.startswith(scope)]
            for scope in _scopes(posixpath.dirname(table))
        )
        yield next(filter(None, below), [])


def _scopes(folder: str) -> Iterator[str]:
    """The table's folder and, from one such as `labels/train`, those above it."""
    yield _folded(folder) + "/" if folder else ""
    above, name = posixpath.split(folder)
    name = name.partition(".")[0] if is_archive(name) else name
    if folder and (meaning(name) == Meaning.HOLDER or _is_split_of_labels(above, name)):
        yield from _scopes(above)


def _is_split_of_labels(above: str, name: str) -> bool:
    return bool(split_named(name)) and meaning(posixpath.basename(above)) == Meaning.HOLDER


def _splits(key: str) -> set[str | None]:
    return {split_named(word) for word in re.split(r"[\W_]", key)} - {None}


def _folded(path: str) -> str:
    path = unicodedata.normalize("NFKC", path).casefold().replace("\\", "/")
    return posixpath.normpath(path).lstrip("/")


def _stem(path: str) -> str:
    return _ENDING.sub("", posixpath.basename(path))


def _one_ends_the_other(a: str, b: str) -> bool:
    return not (a and b) or f"/{a}".endswith(f"/{b}") or f"/{b}".endswith(f"/{a}")
