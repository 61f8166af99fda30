"""The scales at which a finder looks at a frame.

The network is small, and knows insects of a narrow range of sizes. Larger ones are found in ever
smaller copies of the frame, which together cost an eighth of the first.
"""

import math
from collections.abc import Sequence
from typing import Self

import numpy as np
from PIL import Image
from pydantic import BaseModel

TYPICAL_SIZE = 26  # Pixels, of an insect as the network sees it.

_LARGEST_SIZE = 84
_STEP = 3  # From one level to the next.
_MOST_SCALE = 2.0
_LEAST_SHARE = 0.03  # Of the boxes, that earn a further level.
_SMALL_FRAMES = 1.6  # How far below the typical size a tenth of the frames' insects may lie.
_STEADY = 1.2


class Levels(BaseModel, frozen=True):
    scale: float  # Of the first.
    count: int

    @classmethod
    def fitting(cls, sizes: Sequence[np.ndarray], before: Self | None = None) -> Self:
        """For frames with boxes of these `sizes`. The scale stays as `before` if it nearly fits."""
        medians = [np.median(own) for own in sizes if len(own)]
        typical = min(np.median(medians), _SMALL_FRAMES * np.quantile(medians, 0.1))
        scale = round(min(TYPICAL_SIZE / float(typical), _MOST_SCALE), 3)
        if before and 1 / _STEADY < scale / before.scale < _STEADY:
            scale = before.scale
        # By frame too, or a camera of a few large moths would count for nothing beside a card's.
        large = max(np.quantile(own, 1 - _LEAST_SHARE) for own in (np.concatenate(sizes), medians))
        further = math.ceil(math.log(large * scale / _LARGEST_SIZE, _STEP))
        return cls(scale=scale, count=1 + max(0, further))

    def scale_of(self, level: int) -> float:
        return self.scale / _STEP**level

    def holds(self, level: int, sizes: np.ndarray, slack: float = 1) -> np.ndarray:
        """Which boxes of these `sizes`, in the level's own pixels, are its to find."""
        least = _LARGEST_SIZE / _STEP / slack if level else 0
        most = _LARGEST_SIZE * slack if level < self.count - 1 else math.inf
        return (least < sizes) & (sizes <= most)

    def size_of(self, level: int, frame: Image.Image) -> tuple[int, int]:
        width, height = (max(1, round(side * self.scale_of(level))) for side in frame.size)
        return width, height

    def pixels(
        self, level: int, frame: Image.Image, area: tuple[int, int, int, int] | None = None
    ) -> np.ndarray:
        """The frame at this level, or an `area` of that. Training and the field both scale here."""
        size = self.size_of(level, frame)
        left, top, right, bottom = area or (0, 0, *size)
        x, y = frame.width / size[0], frame.height / size[1]
        source = left * x, top * y, min(right * x, frame.width), min(bottom * y, frame.height)
        scaled = frame.resize((right - left, bottom - top), Image.Resampling.BILINEAR, source)
        return np.asarray(scaled)
