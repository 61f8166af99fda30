"""What a key's shape says: litter or not, an archive or in one, and what a layout may hold."""

import re

_ARCHIVE = r"\.(zip|tar|tar\.gz|tgz)"
_IS_ARCHIVE = re.compile(_ARCHIVE + "$", re.IGNORECASE)
_IN_ARCHIVE = re.compile(_ARCHIVE + "(?=/)", re.IGNORECASE)
_PLACEHOLDERS = ("{label}", "{device}", "{split}", "{date}", "{run}")
_LITTER = re.compile(
    r"""(^|/)(\.[^/]*|__MACOSX|@eaDir|\$RECYCLE\.BIN|System\ Volume\ Information
             |(eh)?thumbs\.db|desktop\.ini|Icon\r|~\$[^/]*)(/|$)""",
    re.IGNORECASE | re.VERBOSE,
)


def check_layout(layout: str) -> str:
    folders = layout.strip("/").split("/")
    for folder in folders:
        if re.search("[{}]", folder) and not re.fullmatch(r"\{\w*\}", folder):
            raise ValueError("each folder is a name, or one placeholder such as {label}")
        if folder.startswith("{") and folder not in _PLACEHOLDERS:
            raise ValueError(f"{folder} is none of {', '.join(_PLACEHOLDERS)} and *")
    if any(folders.count(once) > 1 for once in _PLACEHOLDERS[:3]):
        raise ValueError("{label}, {device} and {split} can each stand only once")
    return layout


def litter(key: str) -> str | None:
    """Why this key is not worth fetching, if it is not."""
    if key.endswith(("/", "_$folder$")):
        return "a folder marker"
    return "a hidden or system file" if _LITTER.search(key) else None


def is_archive(key: str) -> bool:
    return bool(_IS_ARCHIVE.search(key))


def archive_of(key: str) -> str | None:
    """The key of the archive that holds this file, if one does."""
    ending = _IN_ARCHIVE.search(key)
    return key[: ending.end()] if ending else None
