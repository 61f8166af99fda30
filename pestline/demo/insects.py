"""Draws synthetic insects, for the demo and the tests. Each picture says that it is synthetic."""

import io
import math
import random
from dataclasses import dataclass

from PIL import Image, ImageDraw, ImageFilter, ImageFont

Colour = tuple[int, int, int]


@dataclass(frozen=True)
class Species:
    colour: Colour
    marks: Colour
    width: float  # Of the body, as a share of its length.
    wings: float = 0
    spots: int = 0
    stripes: int = 0
    legs: float = 0.35


SPECIES = {
    "synthetic spotted beetle": Species((200, 50, 35), (25, 20, 20), width=0.8, spots=9),
    "synthetic striped hopper": Species(
        (215, 175, 60), (70, 45, 20), width=0.4, stripes=6, legs=0.6
    ),
    "synthetic grey moth": Species((140, 130, 125), (70, 60, 55), width=0.22, wings=0.9, spots=4),
    "synthetic blue weevil": Species(
        (50, 70, 160), (170, 200, 230), width=0.55, stripes=2, spots=5
    ),
}


def draw_insect(species: str, seed: int, size: tuple[int, int] = (480, 360)) -> Image.Image:
    """The same arguments give the same picture, and other seeds another insect on another leaf."""
    rng = random.Random(f"{species} {seed}")
    picture = _foliage(rng, size)
    insect = cut_out(rng, species)
    side = int(min(size) * rng.uniform(0.6, 1.0))
    insect = insect.resize((side, side), Image.Resampling.LANCZOS)
    picture.paste(insect, (rng.randint(0, size[0] - side), rng.randint(0, size[1] - side)), insect)
    mark_as_synthetic(picture)
    return picture


def cut_out(rng: random.Random, species: str) -> Image.Image:
    """Turned any way, on a clear square."""
    return _insect(rng, SPECIES[species]).rotate(rng.uniform(0, 360), Image.Resampling.BICUBIC)


def mark_as_synthetic(picture: Image.Image) -> None:
    font = ImageFont.load_default(max(8, picture.height // 24))
    ImageDraw.Draw(picture).text((6, picture.height - 6), "SYNTHETIC", "white", font, anchor="lb")


def as_jpeg(picture: Image.Image, quality: int = 90) -> bytes:
    buffer = io.BytesIO()
    picture.save(buffer, "JPEG", quality=quality)
    return buffer.getvalue()


def _vary(rng: random.Random, colour: Colour, by: int) -> Colour:
    red, green, blue = (min(255, max(0, level + rng.randint(-by, by))) for level in colour)
    return red, green, blue


def _foliage(rng: random.Random, size: tuple[int, int]) -> Image.Image:
    green = _vary(rng, (85, 130, 60), 30)
    picture = Image.new("RGB", size, green)
    draw = ImageDraw.Draw(picture)

    def anywhere() -> tuple[float, float]:
        return rng.uniform(0, size[0]), rng.uniform(0, size[1])

    for _ in range(25):
        draw.circle(anywhere(), rng.uniform(0.05, 0.3) * size[1], _vary(rng, green, 30))
    picture = picture.filter(ImageFilter.BoxBlur(size[1] / 50))
    draw = ImageDraw.Draw(picture)
    for _ in range(14):
        draw.line([anywhere(), anywhere()], _vary(rng, green, 45), rng.randint(1, 6))
    for _ in range(70):
        draw.circle(anywhere(), rng.uniform(1, 5), _vary(rng, green, 65))
    return picture


def _insect(rng: random.Random, species: Species) -> Image.Image:
    """Head up, on a clear square."""
    canvas = Image.new("RGBA", (480, 480))
    draw = ImageDraw.Draw(canvas)
    centre, length = 240, rng.uniform(95, 125)
    width = length * species.width * rng.uniform(0.85, 1.15)
    colour, marks = _vary(rng, species.colour, 30), _vary(rng, species.marks, 20)
    for side in (-1, 1):
        for pair in (-1, 0, 1):
            hip = centre + pair * length * 0.35
            knee = (
                centre + side * (width + length * species.legs * 0.6),
                hip + rng.uniform(-35, 35),
            )
            foot = (
                knee[0] + side * length * species.legs * 0.5,
                knee[1] + pair * rng.uniform(15, 55),
            )
            draw.line([(centre, hip), knee, foot], (35, 28, 22), 6, joint="curve")
        tip = (centre + side * rng.uniform(20, 80), centre - length - rng.uniform(50, 90))
        draw.line([(centre, centre - length), tip], (35, 28, 22), 4)
        if species.wings:
            span = side * length * species.wings * rng.uniform(1.3, 1.7)
            corners = [(0, -0.7), (span, rng.uniform(-0.7, -0.2)), (span * 0.8, 0.6), (0, 0.4)]
            wing = [(centre + x, centre + y * length) for x, y in corners]
            draw.polygon(wing, _vary(rng, colour, 12), marks, 4)
    draw.circle((centre, centre - length), max(16, width * 0.42), (40, 32, 28))
    draw.ellipse(
        (centre - width, centre - length, centre + width, centre + length), colour, marks, 3
    )
    for stripe in range(species.stripes):
        height = (stripe + rng.uniform(0.8, 1.2)) / (species.stripes + 1) * 2 - 1
        half, y = width * math.sqrt(1 - height**2), centre + height * length
        draw.line([(centre - half, y), (centre + half, y)], marks, rng.randint(7, 13))
    for _ in range(species.spots):
        reach = max(width * 0.6, length * species.wings)
        spot = (centre + rng.uniform(-reach, reach), centre + rng.uniform(-0.5, 0.5) * length)
        draw.circle(spot, rng.uniform(7, 15), marks)
    return canvas
