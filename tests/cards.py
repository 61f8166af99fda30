"""A sticky card's frames. Each insect is a number, and has its own look and its own place."""

import random

from PIL import Image

from pestline.demo.insects import as_jpeg, cut_out
from pipeline.photos.boxes import Box
from testbed.site import BEETLE, FRAME_SIZE

_CELL = 130


def drawn(insects, species=BEETLE):
    """Numbers that differ by 24 share a square of the card."""
    card, boxes = Image.new("RGB", FRAME_SIZE, (235, 205, 55)), []
    for number in insects:
        rng = random.Random(number)
        insect = cut_out(rng, species).resize((80, 80), Image.Resampling.LANCZOS)
        x, y = (10 + _CELL * n + rng.randint(0, 45) for n in divmod(number % 24, 4))
        card.paste(insect, (x, y), insect)
        left, top, right, bottom = insect.getbbox()
        boxes.append(Box(x + left, y + top, x + right, y + bottom, species))
    return card, boxes


def frame(insects, when, species=BEETLE, turn=0):
    """Its light follows from `when`, so no two have the same bytes."""
    light = random.Random(when).uniform(0.85, 1)
    card = drawn(insects, species)[0].rotate(turn).point(lambda value: value * light)
    card.putpixel((0, 0), tuple(random.Random(when).randbytes(3)))
    return as_jpeg(card)


def key(when, device="trap1"):
    """`when` is a day of June 2025, an hour and a minute, such as "03 2215"."""
    return f"{device}-202506{when.replace(' ', '')}00.jpg"


def upload(site, frames, device="trap1", **options):
    for when, insects in frames.items():
        site.upload(key(when, device), frame(insects, f"{device} {when}", **options))


def by_day(counts, label=None):
    days = {}
    for (date, _, own), count in counts.items():
        if label in (None, own):
            days[int(date[-2:])] = days.get(int(date[-2:]), 0) + count
    return days
