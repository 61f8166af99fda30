"""Pictures that share much and still show different insects, each kind built in its own way."""

import random

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageFont

from pestline.demo.insects import SPECIES, draw_insect

BEETLE = next(iter(SPECIES))

Size = tuple[int, int]


def sheet(size: Size) -> Image.Image:
    """A moth trap's sheet: pale, darker towards the corners, with a little dirt."""
    x, y = np.meshgrid(*(np.linspace(-1, 1, side) for side in size))
    picture = Image.fromarray((225 - 35 * (x**2 + y**2)).astype(np.uint8)).convert("RGB")
    rng = random.Random(0)
    for _ in range(25):
        spot = rng.uniform(0, size[0]), rng.uniform(0, size[1])
        ImageDraw.Draw(picture).circle(spot, rng.uniform(1, 4), (150, 145, 140))
    return picture


def empty_card(size: Size) -> Image.Image:
    """Yellow, with a printed grid."""
    picture = Image.new("RGB", size, (235, 210, 40))
    draw = ImageDraw.Draw(picture)
    for at in range(0, max(size), size[0] // 10):
        draw.line([(at, 0), (at, size[1])], (90, 80, 20), 2)
        draw.line([(0, at), (size[0], at)], (90, 80, 20), 2)
    return picture


def sticky_card(size: Size) -> Image.Image:
    """With the insects of earlier days."""
    picture, rng = empty_card(size), random.Random(0)
    for _ in range(20):
        land(picture, rng, size[0] / 40)
    return picture


def leaves(size: Size) -> Image.Image:
    return draw_insect(BEETLE, 0, size)


def plain(size: Size) -> Image.Image:
    return Image.new("RGB", size, "white")


def land(
    picture: Image.Image,
    rng: random.Random,
    length: float,
    centre: tuple[float, float] | None = None,
) -> Image.Image:
    """Draws an insect, `length` pixels from head to tail."""
    sprite = Image.new("RGBA", (200, 200))
    draw = ImageDraw.Draw(sprite)
    colour = tuple(rng.randint(15, 70) for _ in range(3))
    for hip in (80, 100, 120):
        for side in (-1, 1):
            draw.line(
                [(100, hip), (100 + side * rng.randint(40, 70), hip + rng.randint(-35, 35))],
                colour,
                3,
            )
    half = rng.randint(16, 28)
    draw.ellipse((100 - half, 65, 100 + half, 150), colour)
    draw.circle((100, 62), 12, colour)
    for _ in range(5):
        draw.circle((rng.randint(90, 110), rng.randint(80, 135)), 4, (170, 120, 60))
    side = round(2 * length)
    sprite = sprite.rotate(rng.uniform(0, 360), Image.Resampling.BICUBIC).resize((side, side))
    x, y = centre or (rng.uniform(0.04, 0.96) * extent for extent in picture.size)
    picture.paste(sprite, (round(x - length), round(y - length)), sprite)
    return picture


def frame(background: Image.Image, seed: int, length: float = 30, sway: int = 0) -> Image.Image:
    """A fixed camera's frame: one more insect, with that moment's light and sensor noise."""
    rng = random.Random(seed)
    picture = land(background.copy(), rng, length)
    left, top = (rng.randint(0, sway) for _ in range(2))
    picture = picture.crop((left, top, left + picture.width - sway, top + picture.height - sway))
    picture = ImageEnhance.Brightness(picture).enhance(rng.uniform(0.93, 1.05))
    noise = np.random.default_rng(seed).integers(-4, 5, (*picture.size[::-1], 1), np.int16)
    return Image.fromarray((np.asarray(picture) + noise).clip(0, 255).astype(np.uint8))


def specimen(seed: int, size: Size = (640, 480)) -> Image.Image:
    """In the middle of a plain white card."""
    return land(plain(size), random.Random(seed), 160, (size[0] / 2, size[1] / 2))


def above_a_caption(seed: int) -> Image.Image:
    """As a museum photographs its specimens, large and small, on one stand."""
    picture = land(plain((640, 480)), random.Random(seed), 100 + seed % 3 * 150, (320, 220))
    draw = ImageDraw.Draw(picture)
    draw.rectangle((40, 440, 140, 446), "black")
    draw.text((160, 430), "5 mm  Field collection", "black", ImageFont.load_default(24))
    return picture


def beside_a_ruler(seed: int) -> Image.Image:
    """The ruler has more key points than the insect, and never lies in quite the same place."""
    rng = random.Random(seed)
    picture = Image.new("RGB", (640 + seed % 3 * 20, 480), (215, 215, 210))
    draw = ImageDraw.Draw(picture)
    left, top = rng.randint(10, 70), rng.randint(340, 390)
    draw.rectangle((left, top, left + 540, top + 80), (240, 220, 150), "black", 2)
    for tick in range(52):
        x = left + 12 + 10 * tick
        draw.line([(x, top), (x, top + (18 if tick % 5 else 34))], "black", 2)
        if tick % 5 == 0:
            draw.text(
                (x, top + 40), str(tick // 5), "black", ImageFont.load_default(26), anchor="ma"
            )
    return land(picture, rng, rng.randint(40, 90), (rng.randint(80, 560), rng.randint(70, 260)))


def under_a_watermark(seed: int) -> Image.Image:
    picture = draw_insect(BEETLE, seed).filter(ImageFilter.GaussianBlur(2))
    font = ImageFont.load_default(54)
    for y in (90, 180, 270):
        ImageDraw.Draw(picture).text(
            (240, y),
            "PHOTO STOCK 24",
            "white",
            font,
            anchor="mm",
            stroke_width=2,
            stroke_fill="black",
        )
    return picture


def in_a_frame(seed: int) -> Image.Image:
    picture = draw_insect(BEETLE, 1000, (640, 480))
    picture.paste(draw_insect(BEETLE, seed, (320, 240)), (160, 120))
    return picture
