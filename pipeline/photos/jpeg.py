"""Decodes a JPEG strictly. Pillow hides libjpeg's warnings, and fills what is missing with grey."""

import re

import simplejpeg
from PIL import Image

_END = b"\xff\xd9"
_NO_END = "Premature end of JPEG file"
_LEFT_OVER = re.compile(r"(\d+) extraneous bytes before marker 0xd[0-79]")  # Within the picture.
_HARMLESS = re.compile("extraneous bytes|JFIF revision|Adobe color|Invalid SOS|bad ICC|subsampl")
_SLACK = 16  # Bytes that some cameras leave after the last block.
_COLOURS = {"RGB": "RGB", "L": "GRAY", "CMYK": "CMYK"}


def load_jpeg(image: Image.Image, data: bytes) -> Image.Image:
    """The pixels of `image`, as opened from `data` and drafted. Raises ValueError on damage."""
    try:
        return _strictly(image, data)
    except ValueError as error:
        if _NO_END in str(error):  # Whole, if the end marker is all that it lacks.
            return _strictly(image, data + _END)
        if _is_damage(str(error), data):
            raise
    image.load()
    return image


def _strictly(image: Image.Image, data: bytes) -> Image.Image:
    width, height = image.size
    pixels = simplejpeg.decode_jpeg(data, _COLOURS[image.mode], min_width=width, min_height=height)
    if image.mode != "CMYK":
        return Image.fromarray(pixels if image.mode == "RGB" else pixels[..., 0])
    image.load()  # Pillow knows which programs store their inks inverted.
    return image


def _is_damage(warning: str, data: bytes) -> bool:
    """Bytes left after the last block are padding, or else the blocks were read out of step."""
    if left_over := _LEFT_OVER.search(warning):
        picture = data[: data.rfind(_END)]
        padding = len(picture) - len(picture.rstrip(b"\0"))
        return abs(int(left_over[1]) - padding) > _SLACK
    return not _HARMLESS.search(warning)
