"""Tells from a folder's contents whether it is IP102."""

from pathlib import Path

from pipeline.errors import PestlineError
from pipeline.sources import ip102
from pipeline.sources.layout import is_archive, litter
from pipeline.sources.params import Source


def recognise(folder: Path) -> Source:
    if not folder.is_dir():
        remedy = "name the folder that holds it" if folder.exists() else "check its name"
        raise PestlineError(f"{folder} is not a folder: {remedy}.")
    uri = str(folder.resolve())
    found = [path for path in folder.iterdir() if not litter(path.name)]
    if not found:
        raise PestlineError(f"{folder} is empty: name a folder that holds photos.")
    if _is_ip102(folder, found):
        return Source(uri=uri, kind="ip102", licence=ip102.LICENCE)
    return Source(uri=uri)


def _is_ip102(folder: Path, found: list[Path]) -> bool:
    """Other data sets have a `classes.txt` too, so IP102's lists or its archive must be there."""
    if any(path.name.casefold().startswith("ip102") and is_archive(path.name) for path in found):
        return True
    lists = [*folder.glob("train.txt"), *folder.glob("*/train.txt")]
    laid_out = any((path.parent / "images").is_dir() for path in lists)
    named = any(path.parent.resolve().name.casefold().startswith("ip102") for path in lists)
    return named or (laid_out and (folder / ip102.CLASSES).exists())
