"""The time in a file's name, and the device that may stand before it."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import pairwise
from typing import NamedTuple

_SIGN = r"[-_.]"
_THEN = r"(?:[-_T /]{0,2}| at )"
_TIME = r"(\d\d)[-_.:h]?(\d\d)(?:[-_.:m]?(\d\d)(?:\d{3}){0,2})?(?!\d)"
# 20220810231507, 20240902_024018, 2024_09_02__02_40_18, 2025-06-01T10-15, 2025-06-01/10-15-30
_YEAR_FIRST = re.compile(rf"(?<!\d)((?:19|20)\d\d){_SIGN}?(\d\d){_SIGN}?(\d\d){_THEN}{_TIME}")
# 250601_221500, 01-06-25_22-15-00, 01.06.2025 22.15.00: the order is told from the whole series.
_ANY_ORDER = re.compile(rf"(?<!\d)(\d\d){_SIGN}?(\d\d){_SIGN}?((?:20)?\d\d){_THEN}{_TIME}")
_UNIX_TIME = re.compile(r"(?<!\d)(1[3-9]\d{8})(?:\d{3})?(?!\d)")
_ORDERS = ((0, 1, 2), (2, 1, 0), (2, 0, 1))  # Where the year, the month and the day stand.
_DIGITS = re.compile(r"\d+")
_COUNTER = re.compile(r"\d{3,}(?!.*\d)")

# What apps put before the time at which they saved a picture, which is not when it was taken.
_APPS = {"whatsapp", "signal", "telegram", "viber", "screenshot", "received", "photo", "image"}
# What phones and cameras put in every name. It tells no device from another.
_CAMERAS = {"img", "mvimg", "pxl", "dsc", "dji", "burst", "portrait", "cover", "pano", "vid"}


class Stamp(NamedTuple):
    time: datetime
    device: str | None
    # Equal for the names that one program gives when it takes photos. None for an app's.
    pattern: str | None


class _Found(NamedTuple):
    prefix: str
    time: datetime


def read_stamps(keys: Sequence[str]) -> list[Stamp | None]:
    """For the keys of one source, since what a name means can depend on the names beside it."""
    names = ["/".join(key.rsplit("/", 2)[-2:]) for key in keys]
    found = [_year_first(name) for name in names]
    series = defaultdict(list)
    for number, (key, one) in enumerate(zip(keys, found, strict=True)):
        if one is None and len(name := key.rpartition("/")[2]) >= len("YYMMDDhhmm.jpg"):
            series[_DIGITS.sub(lambda digits: "0" * len(digits[0]), name)].append(number)
    for numbers in series.values():
        own = [keys[number].rpartition("/")[2] for number in numbers]
        for number, one in zip(numbers, _unusual(own), strict=False):
            found[number] = one
    devices = _devices(Counter(one.prefix for one in found if one))
    return [one and Stamp(one.time, *devices[one.prefix]) for one in found]


def _year_first(name: str) -> _Found | None:
    """`name` begins with its folder, which may hold the date."""
    start = name.find("/") + 1
    stamp = _YEAR_FIRST.search(name, start) or _YEAR_FIRST.search(name)
    if stamp is None or stamp.end() <= start:
        return None
    if stamp.start() < start and stamp[6] is None:  # 2025-06-01/0012.jpg has a counter, not a time.
        return None
    if stamp[6] is None and re.fullmatch(r"\d{8}[-_]\d{4}", stamp[0]):  # So has 20250601_0012.jpg.
        return None
    time = _time(*stamp.groups())
    return _Found(name[start : max(start, stamp.start())], time) if time else None


def _unusual(names: list[str]) -> list[_Found]:
    """For names of one shape. Any long number may pass for a time, so they all must."""
    stamps = [stamp for name in names if (stamp := _ANY_ORDER.search(name)) and stamp[6]]
    if len(stamps) == len(names) and (len(names) > 1 or not stamps[0][0].isdigit()):
        readings = []
        for order in _ORDERS:
            times = [_time(*(s.groups()[at] for at in order), *s.groups()[3:]) for s in stamps]
            if len(valid := [time for time in times if time]) == len(times):
                readings.append(valid)
        if readings:
            best = min(readings, key=_implausibility)
            return [_Found(s.string[: s.start()], t) for s, t in zip(stamps, best, strict=True)]
    stamps = [stamp for name in names if (stamp := _UNIX_TIME.search(name))]
    seconds = sorted(int(stamp[1]) for stamp in stamps)
    if len(stamps) < len(names) or not any(b - a < 3600 for a, b in pairwise(seconds)):
        return []
    return [
        _Found(s.string[: s.start()], datetime.fromtimestamp(int(s[1]), UTC).replace(tzinfo=None))
        for s in stamps
    ]


def _implausibility(times: list[datetime]) -> tuple[bool, int]:
    """In a wrong order, dates lie years apart, or long ago or ahead. The year first wins ties."""
    is_recent = min(times).year >= 2010 and max(times).year <= datetime.now().year + 1
    return not is_recent, (max(times) - min(times)).days


def _time(year: str, *rest: str | None) -> datetime | None:
    month, day, hour, minute, second = (int(part or 0) for part in rest)
    try:
        return datetime(int(year) + 2000 * (len(year) == 2), month, day, hour, minute, second)
    except ValueError:
        return None


def _devices(prefixes: Counter[str]) -> dict[str, tuple[str | None, str | None]]:
    """The device and the pattern of each prefix, given how many files have it."""
    uncounted = {prefix: _COUNTER.sub("", prefix) for prefix in prefixes}
    variants = defaultdict(list)
    for prefix, count in prefixes.items():
        variants[uncounted[prefix]].append(count)
    devices: dict[str, tuple[str | None, str | None]] = {}
    for prefix in prefixes:
        words = set(re.findall(r"[^\W\d_]+", prefix.casefold()))
        counts = variants[uncounted[prefix]]
        # A number that no two files share counts the files, not the devices.
        name = uncounted[prefix] if len(counts) > 1 and max(counts) == 1 else prefix
        if words & _APPS and words <= _APPS | _CAMERAS:
            devices[prefix] = None, None
        elif words and words <= _CAMERAS:
            devices[prefix] = None, " ".join(sorted(words))
        else:
            devices[prefix] = name.strip("-_. ") or None, ""
    return devices
