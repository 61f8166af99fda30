"""Sets of large photos that overlap and repeat as a network's do, seeded, from the real ones."""

import random
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from datetime import datetime, timedelta
from functools import partial
from itertools import chain, product
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image

from testbed import edits

_START = datetime(2025, 6, 1, 22)
_LINES, _SHOTS = 4, 7  # Of one flight. Neighbours share 70% and 85% of their ground.
_REPEATS = 8
# Flips and new sizes are what labelling tools and phones add most.
_EDITS = [
    *[edits.mirrored] * 4,
    *(edits.recompressed, edits.rescaled, edits.recoloured, edits.cropped),
]


def survey(data: Path, folder: Path) -> None:
    """A flight over the ground of each drone photo, at half its height, with a frame every 2 s."""
    _for_each(_flight, _photos(data, "drone"), folder)


def time_lapse(data: Path, folder: Path) -> None:
    """Each frame of the fixed traps, and some after it in which only sway and light differ."""
    _for_each(_spell, _photos(data, "trap", "frames/light-sheet"), folder)


def with_copies(data: Path, folder: Path) -> None:
    """The sticky cards and the greenhouse's frames, and an edited copy of each."""
    _for_each(_original_and_copy, _photos(data, "frames/cards", "frames/whitefly"), folder)


def _photos(data: Path, *folders: str) -> list[Path]:
    return sorted(
        chain.from_iterable((data / folder).rglob("*.[jJ][pP][gG]") for folder in folders)
    )


def _for_each(make: Callable[[Path, int, Path], None], photos: list[Path], folder: Path) -> None:
    folder.mkdir(parents=True)
    with ProcessPoolExecutor() as pool:
        list(pool.map(partial(make, folder), range(len(photos)), photos))


def _flight(folder: Path, number: int, path: Path) -> None:
    ground, rng = np.asarray(Image.open(path).convert("RGB")), random.Random(number)
    size = np.array(ground.shape[1::-1])
    for shot, (line, step) in enumerate(product(range(_LINES), range(_SHOTS))):
        along = step if line % 2 else _SHOTS - 1 - step
        centre = size * (0.275 + 0.45 * np.array([along / (_SHOTS - 1), line / (_LINES - 1)]))
        view = cv2.getRotationMatrix2D(centre.tolist(), 180 * line + rng.uniform(-3, 3), 2)
        view[:, 2] += size / 2 - centre
        time = _START + timedelta(days=number, hours=-10, seconds=2 * shot)
        _shoot(ground, view, rng, time, folder / f"DJI_{number}{shot:03d}.jpg", grain=4)


def _spell(folder: Path, number: int, path: Path) -> None:
    sheet, rng = np.asarray(Image.open(path).convert("RGB")), random.Random(number)
    for shot in range(_REPEATS):
        view = np.array([[1, 0, rng.uniform(-3, 3)], [0, 1, rng.uniform(-3, 3)]])
        time = _START + timedelta(days=number // 3, minutes=5 * (number % 3 * _REPEATS + shot))
        name = f"trap{sheet.shape[1]}-{time:%Y%m%d%H%M%S}.jpg"
        _shoot(sheet, view, rng, time, folder / name, grain=2)


def _shoot(
    scene: np.ndarray, view: np.ndarray, rng: random.Random, time: datetime, path: Path, grain: int
) -> None:
    """The grain gives a file its camera's size, and so its time to decode."""
    pixels = cv2.warpAffine(scene, view, scene.shape[1::-1], borderMode=cv2.BORDER_REFLECT)
    noise = np.random.default_rng(rng.getrandbits(32)).standard_normal(pixels.shape[:2], np.float32)
    pixels = cv2.convertScaleAbs(
        pixels * np.float32(rng.uniform(0.95, 1.05)) + grain * noise[..., None]
    )
    exif = Image.Exif()
    exif[ExifTags.Base.Model] = "A camera"
    exif[ExifTags.Base.DateTime] = f"{time:%Y:%m:%d %H:%M:%S}"
    Image.fromarray(pixels).save(path, quality=88, exif=exif)


def _original_and_copy(folder: Path, number: int, path: Path) -> None:
    (folder / f"{number}-{path.stem}.jpg").write_bytes(path.read_bytes())
    rng = random.Random(number)
    copy = rng.choice(_EDITS)(Image.open(path).convert("RGB"), rng)
    copy.save(folder / f"{number}-{path.stem}-edited.jpg", quality=80)
