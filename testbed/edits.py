"""Seeded edits of the kinds that photos suffer as they are passed around."""

import io
import random
import string
from collections.abc import Callable

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFont, ImageOps

Edit = Callable[[Image.Image, random.Random], Image.Image]


def recompressed(photo: Image.Image, rng: random.Random) -> Image.Image:
    jpeg = io.BytesIO()
    photo.save(jpeg, "JPEG", quality=rng.randint(15, 60))
    return Image.open(jpeg)


def rescaled(photo: Image.Image, rng: random.Random) -> Image.Image:
    factor = rng.choice([rng.uniform(0.35, 0.8), rng.uniform(1.2, 2)])
    return _resized(photo, factor, factor)


def stretched(photo: Image.Image, rng: random.Random) -> Image.Image:
    factors = [1, rng.uniform(0.65, 0.9)]
    rng.shuffle(factors)
    return _resized(photo, *factors)


def cropped(photo: Image.Image, rng: random.Random) -> Image.Image:
    width, height = (round(side * rng.uniform(0.65, 0.95)) for side in photo.size)
    left, top = rng.randint(0, photo.width - width), rng.randint(0, photo.height - height)
    return photo.crop((left, top, left + width, top + height))


def bordered(photo: Image.Image, rng: random.Random) -> Image.Image:
    border = round(min(photo.size) * rng.uniform(0.03, 0.2))
    return ImageOps.expand(photo, border, rng.choice(["white", "black", "grey", "navy"]))


def watermarked(photo: Image.Image, rng: random.Random) -> Image.Image:
    """Writing anywhere, level or slanted, or a logo in a corner; faint or opaque."""
    layer = Image.new("RGBA", photo.size)
    draw = ImageDraw.Draw(layer)
    ink = (*rng.choice([(255, 255, 255), (0, 0, 0), (220, 30, 30)]), rng.randint(90, 255))
    font = ImageFont.load_default(max(9, round(photo.width * rng.uniform(0.04, 0.09))))
    name = "".join(rng.choices(string.ascii_lowercase, k=rng.randint(5, 9)))
    style = rng.choice(["level", "level", "slanted", "logo"])
    if style == "logo":
        centre = photo.width * rng.choice([0.12, 0.88]), photo.height * rng.choice([0.12, 0.88])
        draw.circle(centre, min(photo.size) * 0.09, ink)
        draw.text(centre, name[0].upper(), "yellow", font, anchor="mm")
    else:
        place = photo.width * rng.uniform(0.35, 0.65), photo.height * rng.uniform(0.1, 0.92)
        draw.text(place, f"www.{name}.example", ink, font, anchor="mm")
    if style == "slanted":
        layer = layer.rotate(rng.uniform(-40, 40), Image.Resampling.BICUBIC)
    return Image.alpha_composite(photo.convert("RGBA"), layer).convert("RGB")


def recoloured(photo: Image.Image, rng: random.Random) -> Image.Image:
    style = rng.choice(["grey", "hue", "gamma", "enhance"])
    if style == "grey":
        return photo.convert("L")
    if style == "hue":
        shift = rng.randint(-30, 30)
        hue, *others = photo.convert("HSV").split()
        return Image.merge("HSV", [hue.point(lambda h: (h + shift) % 256), *others]).convert("RGB")
    if style == "gamma":
        gamma = 1.7 ** rng.uniform(-1, 1)
        return photo.point(lambda level: round(255 * (level / 255) ** gamma))
    for enhancer in (ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color):
        photo = enhancer(photo).enhance(rng.uniform(0.7, 1.35))
    return photo


def noised(photo: Image.Image, rng: random.Random) -> Image.Image:
    pixels = np.asarray(photo)
    noise = np.random.default_rng(rng.getrandbits(32)).normal(0, rng.uniform(4, 20), pixels.shape)
    return Image.fromarray((pixels + noise).clip(0, 255).astype(np.uint8))


def mirrored(photo: Image.Image, rng: random.Random) -> Image.Image:
    return rng.choice([ImageOps.mirror, ImageOps.flip])(photo)


def turned(photo: Image.Image, rng: random.Random) -> Image.Image:
    angle = rng.choice([90 * rng.randint(1, 3), rng.uniform(-15, 15), rng.uniform(0, 360)])
    fill = rng.choice(["black", "white"])
    return photo.rotate(angle, Image.Resampling.BICUBIC, expand=rng.random() < 0.5, fillcolor=fill)


def _resized(photo: Image.Image, across: float, down: float) -> Image.Image:
    return photo.resize((round(photo.width * across), round(photo.height * down)))


EDITS: list[Edit] = [
    recompressed,
    rescaled,
    stretched,
    cropped,
    bordered,
    watermarked,
    recoloured,
    noised,
    mirrored,
    turned,
]
