"""From the bytes of any photo to what a viewer shows: upright, opaque, sRGB and scaled."""

import io
import re
import warnings
from dataclasses import dataclass
from datetime import datetime
from typing import IO

import pillow_heif
from PIL import ExifTags, Image, ImageSequence, PngImagePlugin, UnidentifiedImageError

from pipeline.errors import PestlineError
from pipeline.limits import MAX_FILE_BYTES, MAX_PIXELS, MAX_SIDE, too_many_bytes
from pipeline.photos.colour import as_shown, with_named_primaries
from pipeline.photos.jpeg import load_jpeg
from pipeline.photos.lanczos import shrunk

pillow_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
Image.MAX_IMAGE_PIXELS = None  # `decode` has its own, higher limit, and names it.
PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY  # An editor's XMP can be megabytes.

RAW = "a RAW file, which is not read: upload it as a JPEG"

_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "BMP", "GIF")  # JPEG covers MPO.
_THUMBNAIL_SIDE = 640
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


class UnreadablePhotoError(PestlineError):
    """The message is the reason, as a phrase."""


class NotAPhotoError(UnreadablePhotoError):
    """The bytes begin like none of the formats that we read."""


@dataclass(frozen=True)
class DecodedPhoto:
    image: Image.Image  # RGB, without metadata; its long side is at most the size asked for.
    width: int  # Of the upright original.
    height: int
    taken: datetime | None
    camera: str | None  # Make and model. Never a serial number.
    orientation: int  # EXIF's, by which the stored pixels were turned upright.


def decode(data: bytes, size: int = MAX_PIXELS) -> DecodedPhoto:
    """Decode once, and no larger than is needed for a long side of `size`, if given."""
    if not data:
        raise UnreadablePhotoError("the file is empty")
    if len(data) > MAX_FILE_BYTES:
        raise UnreadablePhotoError(too_many_bytes(len(data)))
    try:
        with warnings.catch_warnings(action="ignore"):  # Of odd metadata, which we drop anyway.
            return _decode(data, size)
    except UnidentifiedImageError:
        raise NotAPhotoError("not a photo in any known format, or its header is cut") from None
    except UnreadablePhotoError, MemoryError:
        raise
    except Exception as error:  # noqa: BLE001 - on damaged bytes, decoders raise every type
        raise UnreadablePhotoError(f"damaged or cut short: {error}".strip()) from None


def stated_pixels(file: IO[bytes]) -> int:
    """From its header alone. 0 if that cannot be read, for which `decode` gives the reason."""
    try:
        with warnings.catch_warnings(action="ignore"):
            image = Image.open(file, formats=_FORMATS)
            if image.format == "TIFF":
                _turn_to_full_size(image)
        return image.width * image.height
    except Exception:  # noqa: BLE001 - as in `decode`
        return 0
    finally:
        file.seek(0)


def at_most(image: Image.Image, long_side: int) -> Image.Image:
    """An RGB image in the same proportions, shrunk if it is larger."""
    if max(image.size) <= long_side:
        return image
    return shrunk(image, fitted(image.size, long_side))


def fitted(size: tuple[int, int], long_side: int) -> tuple[int, int]:
    width, height = (max(1, round(side * long_side / max(size))) for side in size)
    return width, height


def _decode(data: bytes, size: int) -> DecodedPhoto:
    image = Image.open(io.BytesIO(data), formats=_FORMATS)
    if image.format == "TIFF":
        _turn_to_full_size(image)
    if image.width * image.height > MAX_PIXELS:
        raise UnreadablePhotoError(
            f"{image.width}×{image.height} is past the limit of {MAX_PIXELS // 10**6} megapixels"
        )
    if max(image.size) > MAX_SIDE:
        raise UnreadablePhotoError(
            f"{image.width}×{image.height} is past the limit of {MAX_SIDE:,} pixels a side"
        )
    width, height = image.size
    if image.format in ("JPEG", "MPO"):
        image.draft(None, fitted(image.size, min(size, max(image.size))))
        pixels = load_jpeg(image, data)
    else:
        image.load()  # This turns a TIFF upright, and then clears its orientation.
        pixels, (width, height) = image, image.size
    orientation, taken, camera = _read_exif(image)
    profile = image.info.get("icc_profile")
    shown = at_most(as_shown(pixels, profile), size)
    if image.format in ("HEIF", "AVIF") and not profile:
        shown = with_named_primaries(shown, data)
    if orientation in _UPRIGHT:
        shown = shown.transpose(_UPRIGHT[orientation])
        if orientation >= 5:
            width, height = height, width
    if shown is image:  # A format's own class relies on its `info`.
        shown = image.copy()
    shown.info = {}
    turned_by = orientation if orientation in _UPRIGHT else 1
    return DecodedPhoto(shown, width, height, taken, camera, turned_by)


def _turn_to_full_size(tiff: Image.Image) -> None:
    """A TIFF may begin with a thumbnail. Most RAW files are such TIFFs, with no page after it."""
    for page in ImageSequence.Iterator(tiff):
        tags = page.getexif()
        if ExifTags.Base.DNGVersion in tags:
            break
        is_thumbnail = tags.get(ExifTags.Base.NewSubfileType, 0) & 1
        hides_another = ExifTags.Base.SubIFDs in tags and max(page.size) <= _THUMBNAIL_SIDE
        if not (is_thumbnail or hides_another):
            return
    raise UnreadablePhotoError(RAW)


def _read_exif(image: Image.Image) -> tuple[int, datetime | None, str | None]:
    try:
        exif = image.getexif()
        stamp = exif.get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.DateTimeOriginal)
    except OSError, SyntaxError, ValueError:  # A viewer shows a photo whose EXIF is damaged.
        return 1, None, None
    names = (str(exif.get(tag, "")) for tag in (ExifTags.Base.Make, ExifTags.Base.Model))
    camera = " ".join(" ".join(names).replace("\0", " ").split())
    try:
        year, month, day, hour, minute, second = map(
            int, re.findall(r"\d+", str(stamp or exif.get(ExifTags.Base.DateTime)))[:6]
        )
        taken = datetime(year, month, day, hour, minute, second)
    except ValueError, OverflowError:
        taken = None
    return exif.get(ExifTags.Base.Orientation, 1), taken, camera or None
