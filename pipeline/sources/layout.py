"""What a key says: litter or not, and a photo's label, device, capture time and track."""

import re
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

ARCHIVE_ENDINGS = (".zip", ".tar", ".tar.gz", ".tgz")

_PLACEHOLDER = re.compile(r"\{\w*\}|\*")
_LITTER = re.compile(
    r"""(^|/)(\.[^/]*|__MACOSX|@eaDir|\$RECYCLE\.BIN|System\ Volume\ Information
             |(eh)?thumbs\.db|desktop\.ini|Icon\r|~\$[^/]*)(/|$)""",
    re.IGNORECASE | re.VERBOSE,
)
# 20220810231507, 20240902_024018, 2024_09_02__02_40_18, 2025-06-01T10-15-30, ...
_STAMP = re.compile(
    r"(?<!\d)((?:19|20)\d\d)[-_.]?(\d\d)[-_.]?(\d\d)(?:[-_T ]{0,2}| at )"
    r"(\d\d)[-_.:]?(\d\d)[-_.:]?(\d\d)(?:\d{3})?(?!\d)"
)
_TRACKED_CROP = re.compile(r"_ID(\d+)_crop\.\w+$")
# What phones and cameras put before the time in every name. It tells no device from another.
_COMMON_PREFIXES = {"img", "pxl", "dsc", "dji", "image", "photo", "screenshot", "whatsapp image"}


class Reading(NamedTuple):
    label: str | None = None
    device: str | None = None
    taken: datetime | None = None
    track: str | None = None


def check_layout(layout: str) -> str:
    folders = layout.strip("/").split("/")
    for folder in folders:
        if re.search("[{}]", folder) and not _PLACEHOLDER.fullmatch(folder):
            raise ValueError("each folder is a name, or one placeholder such as {label}")
        if folder.startswith("{") and folder not in ("{label}", "{device}", "{date}", "{run}"):
            raise ValueError(f"{folder} is none of {{label}}, {{device}}, {{date}}, {{run}} and *")
    if folders.count("{label}") > 1 or folders.count("{device}") > 1:
        raise ValueError("{label} and {device} can each stand only once")
    return layout


def litter(key: str) -> str | None:
    """Why this key is not worth fetching, if it is not."""
    if key.endswith(("/", "_$folder$")):
        return "a folder marker"
    return "a hidden or system file" if _LITTER.search(key) else None


def is_archive(key: str) -> bool:
    return key.lower().endswith(ARCHIVE_ENDINGS)


def read_key(key: str, layout: str) -> Reading:
    *path, name = key.split("/")
    named = _match(tuple(path), layout)
    label, device = named.get("{label}"), named.get("{device}")
    taken = track = None
    if stamp := _STAMP.search(name):
        try:
            year, month, day, hour, minute, second = map(int, stamp.groups())
            taken = datetime(year, month, day, hour, minute, second)
        except ValueError:  # Fourteen digits that are no time.
            pass
        else:
            prefix = name[: stamp.start()].strip("-_ ")
            if prefix and prefix.casefold() not in _COMMON_PREFIXES:
                device = device or prefix
    if crop := _TRACKED_CROP.search(name):
        # Insect Detect files each crop under its detector's guess, which is never a label.
        zipped = any(folder.endswith("_crops.zip") for folder in path)
        if zipped or path[-1:] == ["insect"] or path[-2:-1] in (["crop"], ["crops"]):
            label = None
        run = "/".join(path[:-1]) or f"{device} {taken and taken.date()}"
        track = f"{run}#{crop[1]}"
    return Reading(label, device, taken, track)


@lru_cache(maxsize=4096)
def _match(path: tuple[str, ...], layout: str) -> dict[str, str]:
    """The folder under each placeholder; nothing, if a folder that the layout names differs."""
    folders = [folder for folder in path if folder and not is_archive(folder)]
    pairs = list(zip(layout.strip("/").split("/"), folders, strict=False))
    if any(part != folder and not _PLACEHOLDER.fullmatch(part) for part, folder in pairs):
        return {}
    return dict(pairs)
