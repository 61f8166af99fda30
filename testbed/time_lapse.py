"""Time-lapses made from boxed frames: each frame's own insects come and go on its own card."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from pipeline.photos.boxes import Box, crop_area

_SWAY, _TURN = 4, 0.1  # Pixels and degrees, either way.
_LEAVING = 0.3  # The share of insects that do not stay until the card is changed.
_THERE_AT_FIRST = 0.2


class Card(NamedTuple):
    picture: Image.Image
    boxes: Sequence[Box]


@dataclass(frozen=True)
class TimeLapse:
    """Every insect of every card shows in at least one frame."""

    cards: Sequence[Card]  # Of one size.
    frames_a_card: int
    seed: int = 0

    def frames(self) -> Iterator[Image.Image]:
        rng = random.Random(self.seed)
        for card in self.cards:
            full = np.asarray(card.picture)
            empty = _without_insects(full, card.boxes)
            stays = [self._stay(rng) for _ in card.boxes]
            for number in range(self.frames_a_card):
                shown = np.zeros(full.shape[:2], bool)
                for box, stay in zip(card.boxes, stays, strict=True):
                    shown[_area(box, full)] |= number in stay
                picture = np.where(shown[..., None], full, empty)
                yield Image.fromarray(_lit(_swayed(picture, rng), number, rng))

    def _stay(self, rng: random.Random) -> range:
        last = self.frames_a_card - 1
        first = 0 if rng.random() < _THERE_AT_FIRST else rng.randint(0, last)
        return range(first, 1 + (rng.randint(first, last) if rng.random() < _LEAVING else last))


def _area(box: Box, picture: np.ndarray) -> tuple[slice, slice]:
    left, top, right, bottom = crop_area(box, (picture.shape[1], picture.shape[0]))
    return slice(top, bottom), slice(left, right)


def _without_insects(picture: np.ndarray, boxes: Sequence[Box]) -> np.ndarray:
    mask = np.zeros(picture.shape[:2], np.uint8)
    for box in boxes:
        mask[_area(box, picture)] = 1
    return cv2.inpaint(picture, mask, 3, cv2.INPAINT_TELEA)


def _swayed(picture: np.ndarray, rng: random.Random) -> np.ndarray:
    height, width = picture.shape[:2]
    motion: np.ndarray = cv2.getRotationMatrix2D(
        (width / 2, height / 2), rng.uniform(-_TURN, _TURN), 1
    )
    motion[:, 2] += np.array([rng.uniform(-_SWAY, _SWAY) for _ in range(2)])
    return cv2.warpAffine(
        picture, motion, (width, height), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT
    )


def _lit(picture: np.ndarray, number: int, rng: random.Random) -> np.ndarray:
    """The light rises and falls, and each frame has its own shade, colour and sensor noise."""
    noise = np.random.default_rng(rng.getrandbits(32))
    light = (0.85 + 0.2 * np.cos(number / 5)) * noise.uniform(0.92, 1.08, (2, 2, 1))
    light = (light * noise.uniform(0.95, 1.05, 3)).astype(np.float32)
    lit = picture * cv2.resize(light, picture.shape[1::-1])
    lit += noise.integers(-3, 4, (*picture.shape[:2], 1), np.int8)
    return lit.clip(0, 255).astype(np.uint8)
