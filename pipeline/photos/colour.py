"""Any photo's levels as a viewer shows them: 8 bits, opaque and sRGB."""

import io
import re
from functools import lru_cache

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageCms

_BACKGROUND = "white"
# HEIC and AVIF may name their primaries by a number of ITU-T H.273, in place of a profile.
_PRIMARIES = re.compile(rb"colrnclx(..)", re.DOTALL)
_HEADER_BYTES = 2**16
_TO_SRGB = {  # In linear light.
    9: [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]],
    12: [[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0983]],
}  # BT.2020, and Display P3.


def as_shown(image: Image.Image, profile: bytes | None) -> Image.Image:
    return _in_srgb(_opaque(_in_8_bits(image)), profile)


def with_named_primaries(image: Image.Image, file: bytes) -> Image.Image:
    """An RGB image from a HEIC or AVIF `file` that has no profile, in sRGB."""
    named = _PRIMARIES.search(file, 0, _HEADER_BYTES)
    if not (matrix := named and _TO_SRGB.get(int.from_bytes(named[1]))):
        return image
    levels = np.linspace(0, 1, 256, dtype=np.float32)
    light = np.where(levels > 0.04045, ((levels + 0.055) / 1.055) ** 2.4, levels / 12.92)
    converted = cv2.transform(light[np.asarray(image)], np.array(matrix))
    return Image.fromarray(np.searchsorted((light[:-1] + light[1:]) / 2, converted).astype("uint8"))


def _in_8_bits(image: Image.Image) -> Image.Image:
    """Pillow's own conversion clips deep grey to white."""
    if not image.mode.startswith(("I", "F")):
        return image
    levels = np.asarray(image)
    if image.mode != "F":
        bits = getattr(image, "tag_v2", {}).get(ExifTags.Base.BitsPerSample, [16])[0]
        levels = levels >> (min(bits, 16) - 8)
    elif levels.max() <= 1:
        levels = levels * 255
    return Image.fromarray(levels.clip(0, 255).astype(np.uint8))


def _opaque(image: Image.Image) -> Image.Image:
    if not image.has_transparency_data:
        return image
    layer = image if image.mode == "RGBA" else image.convert("RGBA")
    flat = Image.new("RGB", image.size, _BACKGROUND)
    flat.paste(layer, mask=layer)
    return flat


def _in_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    if image.mode not in ("RGB", "L", "CMYK"):
        image = image.convert("RGB")
    if profile and (transform := _transform_to_srgb(profile, image.mode)):
        return transform.apply(image)
    return image if image.mode == "RGB" else image.convert("RGB")


@lru_cache(maxsize=16)
def _transform_to_srgb(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if mode == "RGB" and ImageCms.getProfileDescription(source).startswith("sRGB"):
            return None
        return ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB")
    except OSError, ImageCms.PyCMSError:  # Viewers, too, pass over a profile that does not fit.
        return None
