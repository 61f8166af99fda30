"""Fixed cameras whose every insect is known, with the clocks and uploads that real ones have."""

import io
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal, NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageEnhance

from testbed import scenes

Kind = Literal["bursts", "time-lapse", "round the clock", "sticky card"]
Clock = Literal["right", "wrong", "drifting", "restarting"]
# Gives a picture with an insect of this length, at this place, on it.
Land = Callable[[Image.Image, random.Random, float, tuple[float, float]], Image.Image]

_SIZE = (640, 480)
_FIRST_DUSK, _UNSET = datetime(2025, 6, 1, 22), datetime(2000, 1, 1)
_NIGHTS_A_CARD = 2
_MINUTES: dict[Kind, list[float]] = {  # After dusk, for each night's frames.
    "bursts": [0, 1 / 60, 150, 150 + 1 / 60],
    "time-lapse": [0, 70, 140, 210],
    "round the clock": [0, 360, 720, 1080],
    "sticky card": [0, 600],
}


class Frame(NamedTuple):
    key: str
    jpeg: bytes
    insects: frozenset[int]
    night: int


@dataclass(frozen=True)
class Camera:
    kind: Kind
    clock: Clock
    time_in: Literal["name", "exif"] | None
    seed: int
    nights: int = 8

    def frames(self, land: Land = scenes.land) -> Iterator[Frame]:
        """Some insects sit through a pause. None stays for more than two nights."""
        rng = random.Random(self.seed)
        is_sticky = self.kind == "sticky card"
        background = (scenes.empty_card if is_sticky else scenes.sheet)(_SIZE)
        sitting: dict[int, tuple[float, float]] = {}
        count = 0
        for night in range(self.nights):
            if night % _NIGHTS_A_CARD == 0:
                sitting.clear()
            for shot, minutes in enumerate(_MINUTES[self.kind]):
                if not is_sticky and minutes % 1 == 0:
                    sitting = {n: at for n, at in sitting.items() if rng.random() < 0.6}
                count += 1
                sitting[count] = _free_place(list(sitting.values()), rng)
                picture = background.copy()
                for insect, place in sitting.items():
                    picture = land(picture, random.Random(f"{self.seed} {insect}"), 40, place)
                time = self._time(night, timedelta(minutes=minutes))
                name = f"cam3_{time:%Y%m%d_%H%M%S}" if self.time_in == "name" else f"IMG_{shot:04d}"
                jpeg = self._jpeg(_exposed(picture, rng), time)
                yield Frame(f"moth/upload{night}/{name}.jpg", jpeg, frozenset(sitting), night)

    def _time(self, night: int, since_dusk: timedelta) -> datetime:
        elapsed = timedelta(days=night) + since_dusk
        return {
            "right": _FIRST_DUSK + elapsed,
            "wrong": _UNSET + elapsed,
            "drifting": _FIRST_DUSK + elapsed * 1.07,
            "restarting": _UNSET + since_dusk + timedelta(seconds=night * 7),
        }[self.clock].replace(microsecond=0)

    def _jpeg(self, picture: Image.Image, time: datetime) -> bytes:
        exif, file = Image.Exif(), io.BytesIO()
        if self.time_in == "exif":
            exif[ExifTags.Base.Model] = "Trail camera"
            exif[ExifTags.Base.DateTime] = f"{time:%Y:%m:%d %H:%M:%S}"
        picture.save(file, "JPEG", quality=88, exif=exif)
        return file.getvalue()


def _free_place(taken: list[tuple[float, float]], rng: random.Random) -> tuple[float, float]:
    while True:
        x, y = (rng.uniform(0.08, 0.92) * side for side in _SIZE)
        if all(abs(x - a) + abs(y - b) > 70 for a, b in taken):
            return x, y


def _exposed(picture: Image.Image, rng: random.Random) -> Image.Image:
    """With that moment's light and sensor noise."""
    picture = ImageEnhance.Brightness(picture).enhance(rng.uniform(0.9, 1.05))
    noise = np.random.default_rng(rng.getrandbits(32)).integers(-4, 5, (*_SIZE[::-1], 1))
    return Image.fromarray((np.asarray(picture) + noise).clip(0, 255).astype(np.uint8))
