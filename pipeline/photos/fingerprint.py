"""What is remembered of a photo in order to find its copies: under 3 KB, from its preview.

The store keeps fingerprints, so a change to how they are made is a new format of its index.
"""

from functools import cache, reduce

import cv2
import numpy as np
from PIL import Image

from pipeline.photos.key_points import MOST_POINTS, key_points

_SKETCH_SIDE = 64
_SKETCH_LENGTH = 24

FINGERPRINT = np.dtype(
    [
        ("phash", "<u8"),
        # The whole frame in a few numbers. Unlike pHash, it changes when one small insect moves.
        ("sketch", "<f4", _SKETCH_LENGTH),
        # The key points.
        ("count", "<i8"),
        ("codes", "<u8", (MOST_POINTS, 2)),
        ("places", "<f2", (MOST_POINTS, 2)),
    ]
)
# Photos whose sketches are closer than this show the same view.
SAME_SKETCH = 0.4


def fingerprint(image: Image.Image) -> np.void:
    grey = np.asarray(image.convert("L"))
    thumbnail = cv2.resize(grey, (_SKETCH_SIDE, _SKETCH_SIDE), interpolation=cv2.INTER_AREA)
    codes, places = key_points(grey)
    result = np.zeros(1, FINGERPRINT)[0]
    result["phash"] = _phash(thumbnail)
    result["sketch"] = _sketch(thumbnail)
    result["count"] = len(codes)
    result["codes"][: len(codes)] = codes
    result["places"][: len(codes)] = places
    return result


def distance(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The number of bits in which codes differ. The last axis has a code's words."""
    words = (np.bitwise_count(a[..., word] ^ b[..., word]) for word in range(a.shape[-1]))
    return reduce(np.add, words)  # Several times faster than a sum along so short an axis.


def _phash(thumbnail: np.ndarray) -> np.uint64:
    """The bits that imagehash gives. It would cost each worker half a second to load SciPy."""
    halved = cv2.resize(thumbnail, (32, 32), interpolation=cv2.INTER_AREA)
    unscaled = np.sqrt([2, *[1] * 7])  # OpenCV's transform alone is orthonormal.
    slowest = cv2.dct(halved.astype(float))[:8, :8] * np.outer(unscaled, unscaled)
    return np.packbits(slowest > np.median(slowest)).view(np.uint64)[0]


def _sketch(thumbnail: np.ndarray) -> np.ndarray:
    levels = thumbnail.astype(np.float32)
    detail = (levels - cv2.blur(levels, (5, 5))).ravel()
    return _sketch_planes() @ detail / max(1.0, float(np.linalg.norm(detail)))


@cache
def _sketch_planes() -> np.ndarray:
    # Unlike its successor, `RandomState` draws the same numbers in every version of NumPy.
    planes = np.random.RandomState(0).randn(_SKETCH_LENGTH, _SKETCH_SIDE**2)
    return (planes / np.sqrt(_SKETCH_LENGTH)).astype(np.float32)
