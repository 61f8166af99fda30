"""Draws a synthetic trap's frames: a fresh yellow card each time, with small insects on it."""

import random
from collections.abc import Sequence
from itertools import product

from PIL import Image, ImageDraw

from pestline.demo.insects import cut_out, mark_as_synthetic
from pipeline.photos.boxes import Box

_CELL = 160  # At most one insect lands in each square of this side, so that none hides another.


def draw_frame(
    seed: int, species: Sequence[str], count: int = 8, size: tuple[int, int] = (1280, 960)
) -> tuple[Image.Image, list[Box]]:
    """The same arguments give the same frame, with the box of each of its `count` insects."""
    rng = random.Random(f"frame {seed}")
    frame = Image.new(
        "RGB", size, (rng.randint(225, 245), rng.randint(195, 215), rng.randint(40, 70))
    )
    pen = ImageDraw.Draw(frame)
    for _ in range(60):  # Dust.
        spot = rng.uniform(0, size[0]), rng.uniform(0, size[1])
        pen.circle(spot, rng.uniform(0.5, 2), (150, 125, 50))
    mark_as_synthetic(frame)
    boxes = []
    cells = list(product(*(range(0, side - _CELL + 1, _CELL) for side in size)))
    for corner in rng.sample(cells, count):
        name, side = rng.choice(species), rng.randint(70, 110)
        insect = cut_out(rng, name).resize((side, side), Image.Resampling.LANCZOS)
        x, y = (start + rng.randint(0, _CELL - side) for start in corner)
        frame.paste(insect, (x, y), insect)
        left, top, right, bottom = insect.getbbox() or (0, 0, side, side)
        boxes.append(Box(x + left, y + top, x + right, y + bottom, name))
    return frame, boxes
