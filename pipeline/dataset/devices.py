"""`devices.csv`: where each device stands, and whether it is still in use. It is optional."""

import io
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pipeline.dataset.taxonomy import is_label, spelling, tidy
from pipeline.errors import PestlineError
from pipeline.formats.spreadsheet import Row, TableError, as_number, as_text, is_active, read_table
from pipeline.params import known_zone

_HEADERS = {
    "name": ["device", "device id", "trap", "trap id", "camera", "name"],
    "site": ["site", "site name", "location", "place"],
    "latitude": ["latitude", "lat", "latitude..."],
    "longitude": ["longitude", "lon", "long", "lng", "longitude..."],
    "position": ["position", "coordinates", "gps"],
    "timezone": ["timezone", "tz"],
    "active": ["active", "is active"],
}
_NUMBER = r"\d+(?:[.,]\d+)?(?:E[-+]\d\d)?"
# Such as `-3.5`, `3,5 W` or `55°40'34"N`.
_ANGLE = re.compile(
    rf"""(?P<sign>[-+\u2212]?)(?P<degrees>{_NUMBER})\s*
    (?:[°º]\s*(?:(?P<minutes>{_NUMBER})\s*['\u2032\u2019]\s*
    (?:(?P<seconds>{_NUMBER})\s*(?:["\u2033\u201d]|'')\s*)?)?)?
    (?P<side>[NSEW]?)""",
    re.VERBOSE | re.IGNORECASE,
)
_AXES = {"latitude": ("NS", 90), "longitude": ("EW", 180)}


@dataclass(frozen=True)
class Device:
    name: str
    site: str = ""
    position: tuple[float, float] | None = None  # Latitude and longitude.
    timezone: str = ""  # Of its clock.
    active: bool = True


class Devices:
    """A device need not be listed: one that is not is active."""

    def __init__(self, listed: Sequence[Device] = ()) -> None:
        self._by_name: dict[str, Device] = {}
        for device in listed:
            if self._by_name.setdefault(device.name, device) != device:
                raise TableError(f"'{device.name}' has two rows that differ; keep one")
        self._by_key = {device_key(device.name): device for device in listed}

    @classmethod
    def load(cls, path: Path) -> Self:
        if not path.exists():
            return cls()
        try:
            rows = read_table(path.read_bytes(), _HEADERS, [["name"]])
            return cls([_device(row) for row in rows])
        except TableError as error:
            raise PestlineError(f"{path.name}: {error}.") from None

    def unknown_among(self, names: Collection[str]) -> list[str]:
        """The listed devices that none of these names means."""
        return sorted(self._by_name.keys() - {self.get(name).name for name in names})

    def get(self, name: str) -> Device:
        return self.listed(name) or Device(name)

    def listed(self, name: str) -> Device | None:
        return self._by_name.get(name) or self._by_key.get(device_key(name))


def without_devices(data: bytes, names: Collection[str]) -> bytes:
    """The table less these devices' lines. One that is no readable text stays as it is."""
    keys = set(map(device_key, names))
    try:
        lines = io.StringIO(as_text(data), newline="").readlines()
        rows = read_table(data, _HEADERS, [["name"]])
    except TableError:
        return data
    numbers = _row_numbers(lines)
    own = {row.number for row in rows if device_key(row.cells["name"]) in keys}
    left = [line for line, number in zip(lines, numbers, strict=True) if number not in own]
    return "".join(left).encode("utf-8-sig") if own else data


def _row_numbers(lines: Sequence[str]) -> Iterator[int]:
    """The number of the row that each line is part of: a cell in quotes may hold several."""
    number = quotes = 0
    for line in lines:
        number += quotes % 2 == 0
        quotes += line.count('"')
        yield number


def device_key(name: str) -> str:
    """A spreadsheet turns the device `01` into `1`."""
    letters = spelling(name)
    return letters.lstrip("0") if letters.isdigit() else letters


def _device(row: Row) -> Device:
    cells = row.cells
    if not cells["name"]:
        raise TableError(f"row {row.number} needs a device")
    try:
        zone = cells["timezone"] and known_zone(cells["timezone"])
    except ValueError as error:
        raise TableError(
            f"row {row.number} has the timezone '{cells['timezone']}'; {error}"
        ) from None
    return Device(tidy(cells["name"]), tidy(cells["site"]), _position(row), zone, is_active(row))


def _position(row: Row) -> tuple[float, float] | None:
    texts = [row.cells[axis] for axis in _AXES]
    if not any(map(is_label, texts)):
        if not is_label(both := row.cells["position"]):
            return None
        texts = [angle[0].strip() for angle in _ANGLE.finditer(both)]
        if len(texts) != len(_AXES) or _ANGLE.sub("", both).strip(" ,;/()"):
            raise TableError(
                f"row {row.number} has the position '{both}'; write it as 55.676, 12.568"
            )
    return _degrees(row, "latitude", texts[0]), _degrees(row, "longitude", texts[1])


def _degrees(row: Row, axis: str, text: str) -> float:
    sides, most = _AXES[axis]
    angle = _ANGLE.fullmatch(text)
    if angle and angle["side"].upper() in sides and not (angle["sign"] and angle["side"]):
        parts = [as_number(angle[name] or "") for name in ("degrees", "minutes", "seconds")]
        degrees = sum(part / 60**n for n, part in enumerate(parts) if part)
        is_negative = angle["sign"] not in ("", "+") or angle["side"].upper() == sides[1]
        if degrees <= most:
            return round(-degrees if is_negative else degrees, 7)
    raise TableError(
        f"row {row.number} has the {axis} '{text}'; write degrees from -{most} to {most}"
    )
