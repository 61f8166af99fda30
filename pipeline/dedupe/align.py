"""Where one photo lies in another, judged from their fingerprints alone."""

from math import hypot

import cv2
import numpy as np

from pipeline.photos.fingerprint import SAME_SKETCH, distance
from pipeline.photos.key_points import MIRROR

_MATCH_BITS = 37
_LEAST_POINTS = 6
_SURE_POINTS = 30  # More than agree by symmetry, as between a moth's two wings.
_SLACK = 0.015  # As a share of the photo's sides.
_PHASH_BITS = 10


def align(a: np.void, b: np.void) -> np.ndarray | None:
    """The 3×3 affine map from places in `a` to places in `b`, which both run from 0 to 1."""
    if np.linalg.norm(a["sketch"] - b["sketch"]) < SAME_SKETCH:
        return np.eye(3)
    points, transform = _fit(a, b, np.uint64(0))
    if points < _SURE_POINTS:
        points, transform = max((points, transform), _fit(a, b, MIRROR), key=lambda fit: fit[0])
    if points >= _LEAST_POINTS:
        return transform
    return np.eye(3) if np.bitwise_count(a["phash"] ^ b["phash"]) <= _PHASH_BITS else None


def _fit(a: np.void, b: np.void, flip: np.uint64) -> tuple[int, np.ndarray | None]:
    """The map that the most matching key points agree on, and how many they are."""
    if min(a["count"], b["count"]) < _LEAST_POINTS:
        return 0, None
    apart = distance(a["codes"][: a["count"], None] ^ flip, b["codes"][None, : b["count"]])
    own, nearest = np.arange(len(apart)), apart.argmin(axis=1)
    matched = (apart.argmin(axis=0)[nearest] == own) & (apart[own, nearest] <= _MATCH_BITS)
    if matched.sum() < _LEAST_POINTS:
        return 0, None
    source = a["places"][own[matched]].astype(np.float32)
    target = b["places"][nearest[matched]].astype(np.float32)
    transform, agree = cv2.estimateAffine2D(
        source, target, ransacReprojThreshold=_SLACK, maxIters=200, refineIters=3
    )
    if transform is None or not _is_plausible(transform[:, :2], mirrored=bool(flip)):
        return 0, None
    # SIFT repeats a point for each of its directions.
    return len(set(source[agree.ravel() > 0, 0].tolist())), np.vstack([transform, [0, 0, 1]])


def _is_plausible(linear: np.ndarray, mirrored: bool) -> bool:
    """It neither crushes nor blows up any direction."""
    (a, b), (c, d) = linear.tolist()
    # Its singular values in closed form, which is far quicker than a call to LAPACK.
    turning, mirroring = hypot(a + d, b - c) / 2, hypot(a - d, b + c) / 2
    least, most = abs(turning - mirroring), turning + mirroring
    return (mirroring > turning) == mirrored and least > 0.15 and most < 6
