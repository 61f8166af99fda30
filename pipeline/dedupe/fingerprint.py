"""What is remembered of a photo in order to find its copies: under 3 KB, from a small decode."""

from collections.abc import Sequence
from functools import cache, reduce

import cv2
import imagehash
import numpy as np
from PIL import Image

from pipeline.stored import StoredPhoto

_POINTS = 128
_AREA = 14_000  # Every photo is scaled to so many pixels, which even a poor copy still has.
_FLAT = 12  # Levels by which a border may vary.
_SKETCH_SIDE = 64
_SKETCH_LENGTH = 24

FINGERPRINT = np.dtype(
    [
        ("phash", "<u8"),
        # The whole frame in a few numbers. Unlike pHash, it changes when one small insect moves.
        ("sketch", "<f4", _SKETCH_LENGTH),
        # SIFT key points, the most repeatable first: 128 bits each, and a place from 0 to 1.
        ("count", "<i8"),
        ("codes", "<u8", (_POINTS, 2)),
        ("places", "<f2", (_POINTS, 2)),
    ]
)
# In a mirror image, a key point has the same code with these bits flipped.
MIRROR = np.uint64(0x5555_5555_5555_5555)
# Photos whose sketches are closer than this show the same view.
SAME_SKETCH = 0.4


def fingerprint_all(photos: Sequence[StoredPhoto]) -> np.ndarray:
    return np.array([fingerprint(photo.content(at_least=200)) for photo in photos], FINGERPRINT)


def fingerprint(image: Image.Image) -> np.void:
    grey = np.asarray(image.convert("L"))
    thumbnail = cv2.resize(grey, (_SKETCH_SIDE, _SKETCH_SIDE), interpolation=cv2.INTER_AREA)
    codes, places = _key_points(grey)
    result = np.zeros(1, FINGERPRINT)[0]
    result["phash"] = int(str(imagehash.phash(Image.fromarray(thumbnail))), 16)
    result["sketch"] = _sketch(thumbnail)
    result["count"] = len(codes)
    result["codes"][: len(codes)] = codes
    result["places"][: len(codes)] = places
    return result


def distance(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The number of bits in which codes differ. The last axis has a code's words."""
    words = (np.bitwise_count(a[..., word] ^ b[..., word]) for word in range(a.shape[-1]))
    return reduce(np.add, words)  # Several times faster than a sum along so short an axis.


def _sketch(thumbnail: np.ndarray) -> np.ndarray:
    levels = thumbnail.astype(np.float32)
    detail = (levels - cv2.blur(levels, (5, 5))).ravel()
    return _sketch_planes() @ detail / max(1.0, float(np.linalg.norm(detail)))


@cache
def _sketch_planes() -> np.ndarray:
    # Unlike its successor, `RandomState` draws the same numbers in every version of NumPy.
    planes = np.random.RandomState(0).randn(_SKETCH_LENGTH, _SKETCH_SIDE**2)
    return (planes / np.sqrt(_SKETCH_LENGTH)).astype(np.float32)


def _key_points(grey: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    left, top, width, height = _inside_border(grey)
    whole, grey = grey.shape[::-1], grey[top : top + height, left : left + width]
    shrink = np.sqrt(_AREA / grey.size)
    size = [max(8, round(side * shrink)) for side in grey.shape[::-1]]
    small = cv2.resize(grey, size, interpolation=cv2.INTER_AREA)
    points, descriptors = _sift(small, limit=_POINTS)
    strongest = np.argsort([-p.response * p.size for p in points], kind="stable")[:_POINTS]
    places = (np.reshape([point.pt for point in points], (-1, 2)) + 0.5) / size
    places = (places * (width, height) + (left, top)) / whole
    centre, planes = _code_planes()
    bits = (descriptors[strongest] - centre) @ planes > 0
    return np.packbits(bits, axis=1).view(np.uint64), places[strongest]


def _inside_border(grey: np.ndarray) -> Sequence[int]:
    """A wide border would leave the photo itself too few pixels."""
    corner = int(grey[0, 0])
    box = cv2.boundingRect(cv2.bitwise_not(cv2.inRange(grey, corner - _FLAT, corner + _FLAT)))
    return box if min(box[2:]) > min(grey.shape) / 4 else (0, 0, *grey.shape[::-1])


def _sift(grey: np.ndarray, limit: int) -> tuple[Sequence[cv2.KeyPoint], np.ndarray]:
    """RootSIFT, at full contrast so that a dark or plain photo has key points too."""
    sift = cv2.SIFT.create(limit, contrastThreshold=0.012, enable_precise_upscale=True)
    stretched = cv2.normalize(grey, np.empty(grey.shape, np.uint8), 0, 255, cv2.NORM_MINMAX)
    points, descriptors = sift.detectAndCompute(stretched.astype(np.uint8), None)
    if not points:
        return [], np.zeros((0, 128), np.float32)
    return points, np.sqrt(descriptors / descriptors.sum(axis=1, keepdims=True).clip(1))


@cache
def _code_planes() -> tuple[np.ndarray, np.ndarray]:
    """Random planes through the typical descriptor. Each gives a bit: the side that one lies on.

    Noise stands in for photos, so that no code depends on what else a workspace holds.
    """
    random = np.random.RandomState(0)
    octaves = [cv2.resize(random.randn(n, n), (128, 128)) for n in (4, 8, 16, 32, 64)]
    noise = np.clip(128 + 20 * np.sum(octaves, axis=0), 0, 255).astype(np.uint8)
    centre = _sift(noise, limit=0)[1].mean(axis=0)
    # Mirroring reverses a descriptor's 4 rows of cells, and the 8 directions in each cell.
    mirrored = np.arange(128).reshape(4, 4, 8)[::-1, :, -np.arange(8)].ravel()
    planes = random.randn(128, 128)
    planes += planes[mirrored] * np.resize([1, -1], 128)
    return (centre + centre[mirrored]) / 2, np.linalg.qr(planes)[0].astype(np.float32)
