"""One photo as the store holds it. Light enough for workers to import."""

import io
from dataclasses import dataclass
from math import ceil
from typing import Self

from PIL import Image

Area = tuple[int, int, int, int]  # left, top, right, bottom


@dataclass(frozen=True, slots=True)
class StoredPhoto:
    """A stored JPEG, and the box in it that is not padding. It can be sent to a worker."""

    jpeg: bytes
    box: Area

    @classmethod
    def whole(cls, jpeg: bytes) -> Self:
        """One without padding."""
        return cls(jpeg, (0, 0, *Image.open(io.BytesIO(jpeg), formats=["JPEG"]).size))

    def content(self, at_least: int | None = None) -> Image.Image:
        """The RGB photo without padding.

        With `at_least`, it is decoded at 1/2, 1/4 or 1/8 where that leaves a long side of so many
        pixels, which is faster.
        """
        image = Image.open(io.BytesIO(self.jpeg), formats=["JPEG"])
        left, top, right, bottom = self.box
        step = 1.0
        if at_least:
            share = min(1.0, at_least / max(right - left, bottom - top))
            stored_width = image.width
            if drafted := image.draft(
                None, (ceil(image.width * share), ceil(image.height * share))
            ):
                step = stored_width / drafted[1][2]
        # Rounded inwards, so that no pixel is partly padding.
        x, y = (min(ceil(a / step), n - 1) for a, n in zip((left, top), image.size, strict=True))
        return image.crop((x, y, max(x + 1, int(right / step)), max(y + 1, int(bottom / step))))
