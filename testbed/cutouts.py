"""Real insects, cut out of real frames, to put into others."""

import random
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter
from scipy import ndimage

_SHEETS = ("frames/light-sheet/01-*.jpg", "trap/*10-00.jpg")


@cache
def real_insects(data: Path) -> list[Image.Image]:
    """Whatever is large and stands out on the moth traps' sheets, on a clear background."""
    insects = []
    for path in sorted(path for pattern in _SHEETS for path in data.glob(pattern)):
        sheet = Image.open(path).convert("RGB").reduce(2)
        behind = sheet.reduce(16).filter(ImageFilter.MedianFilter(21)).resize(sheet.size)
        darker = (np.asarray(behind, int) - np.asarray(sheet)).max(axis=2) > 45
        labels, _ = ndimage.label(ndimage.binary_opening(darker, iterations=2))
        for number, (rows, columns) in enumerate(ndimage.find_objects(labels), 1):
            own = ndimage.binary_fill_holes(labels[rows, columns] == number)
            if own.sum() > 1200 and rows.start and columns.start:
                insect = sheet.crop((columns.start, rows.start, columns.stop, rows.stop))
                insect.putalpha(Image.fromarray(own).convert("L"))
                insects.append(insect)
    return insects


def put(
    picture: Image.Image,
    insect: Image.Image,
    rng: random.Random,
    length: float,
    centre: tuple[float, float] | None = None,
) -> Image.Image:
    """A copy of `picture` with the insect on it, `length` pixels long and facing anywhere."""
    size = [max(1, round(side * length / max(insect.size))) for side in insect.size]
    sprite = insect.resize(size).rotate(rng.uniform(0, 360), Image.Resampling.BICUBIC, expand=True)
    x, y = centre or (rng.uniform(0.05, 0.95) * side for side in picture.size)
    picture = picture.copy()
    picture.paste(sprite, (round(x - sprite.width / 2), round(y - sprite.height / 2)), sprite)
    return picture
