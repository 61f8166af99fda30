"""What the store keeps of a decoded photo."""

from math import ceil

import cv2
import numpy as np
import simplejpeg
from PIL import Image

from pipeline.params import IngestParams
from pipeline.photos.decode import at_most, fitted
from pipeline.photos.stored import Area

_GREY = 128  # In all three planes.
_WHOLE_QUALITY, _SMALL_QUALITY = 95, 85
_PREVIEW_SIDE = 256  # Averages sensor noise away, and keeps an insect of 1% of the width.


def encode(image: Image.Image, params: IngestParams) -> tuple[bytes, tuple[int, int], Area]:
    """The JPEG, its size, and the box in it that is not padding. `image` is never shrunk.

    JPEG keeps colour at half size, so enlarging its own three planes is half the work of RGB.
    A photo that is read again must give the same bytes, or the store holds it twice.
    """
    frame = size = image.size
    if params.resize == "pad":
        frame, size = (params.size, params.size), fitted(image.size, params.size)
    elif image.width % 2 or image.height % 2:  # Planes would need padding, which shows.
        pixels = np.asarray(image)
        jpeg = simplejpeg.encode_jpeg(pixels, params.jpeg_quality, colorsubsampling="420")
        return jpeg, size, (0, 0, *size)
    # Even, so that the colour planes start on a whole pixel.
    left, top = ((outer - inner) // 4 * 2 for outer, inner in zip(frame, size, strict=True))

    def placed(plane: np.ndarray, step: int) -> np.ndarray:
        width, height, x, y, columns, rows = (ceil(n / step) for n in (*frame, left, top, *size))
        # The encoder reads past an odd side, to the next even one.
        canvas = np.full((height + height % 2, width + width % 2), _GREY, np.uint8)[:height, :width]
        # Factors, not a size, which would stretch half an odd side. The nudge rounds that half up.
        fx, fy = (np.divide(size, image.size) / step * (1 + 1e-9)).tolist()
        if (step, size) != (1, image.size):
            plane = cv2.resize(plane, None, fx=fx, fy=fy, interpolation=cv2.INTER_CUBIC)
        canvas[y : y + rows, x : x + columns] = plane
        return canvas

    light, red, blue = cv2.split(cv2.cvtColor(np.asarray(image), cv2.COLOR_RGB2YCrCb))
    planes = placed(light, 1), placed(blue, 2), placed(red, 2)
    jpeg = simplejpeg.encode_jpeg_yuv_planes(*planes, quality=params.jpeg_quality)
    return jpeg, frame, (left, top, left + size[0], top + size[1])


def encode_whole(image: Image.Image) -> bytes:
    """A boxed frame, at full size. Its insects are small, so colour is kept at full size too."""
    return simplejpeg.encode_jpeg(np.asarray(image), _WHOLE_QUALITY, colorsubsampling="444")


def encode_small(image: Image.Image) -> bytes:
    """An insect's picture, for people to judge its label by."""
    return simplejpeg.encode_jpeg(
        np.asarray(preview(image)), _SMALL_QUALITY, colorsubsampling="420"
    )


def preview(image: Image.Image) -> Image.Image:
    """The small copy that is measured and fingerprinted."""
    return at_most(image, _PREVIEW_SIDE)
