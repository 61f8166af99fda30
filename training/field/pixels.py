"""What the model sees of a photo. Training and the field share it, so it needs no torch."""

import numpy as np
from PIL import Image

from pipeline.photos.decode import decode
from pipeline.photos.stored import StoredPhoto

# Decoding at a few times the model's size is much faster than at full size, and as sharp.
_MARGIN = 2


def from_store(photo: StoredPhoto, size: int) -> np.ndarray:
    return square(photo.content(at_least=_MARGIN * size), size)


def from_file(data: bytes, size: int) -> np.ndarray:
    return square(decode(data, _MARGIN * size).image, size)


def square(image: Image.Image, size: int) -> np.ndarray:
    """Height × width × RGB bytes. Stretched, since a crop could cut the insect off."""
    return np.asarray(image.resize((size, size), Image.Resampling.BICUBIC))
