"""Knows a card again by the pattern of its catch, after it has been moved or turned."""

from itertools import combinations

import cv2
import numpy as np
from scipy.spatial import KDTree

FEWEST = 6  # Insects. Fewer may fall into the same pattern by chance.

_NEIGHBOURS = 5
_SAME_SHAPE = 0.08
_MOST_ZOOM = 2


def motion(before: np.ndarray, now: np.ndarray, slack: float) -> np.ndarray | None:
    """The homography that takes the most of these centres to within `slack` of those."""
    if min(len(before), len(now)) < FEWEST:
        return None
    (old, old_shapes), (new, new_shapes) = _fours(before), _fours(now)
    distances, nearest = KDTree(new_shapes).query(old_shapes, distance_upper_bound=_SAME_SHAPE)
    alike = np.isfinite(distances)
    votes = np.dstack([old[alike], new[nearest[alike]]]).reshape(-1, 2)
    pairs, counts = np.unique(votes, axis=0, return_counts=True)
    pairs = pairs[np.argsort(-counts, kind="stable")]
    for side in (0, 1):  # Each insect keeps the partner with the most votes.
        pairs = pairs[np.sort(np.unique(pairs[:, side], return_index=True)[1])]
    if len(pairs) < FEWEST:
        return None
    rough, _ = cv2.estimateAffinePartial2D(
        before[pairs[:, 0]], now[pairs[:, 1]], ransacReprojThreshold=2 * slack
    )
    if rough is None or not 1 / _MOST_ZOOM < np.hypot(*rough[0, :2]) < _MOST_ZOOM:
        return None
    return _refined(np.vstack([rough, [0, 0, 1]]), before, now, slack)


def moved(points: np.ndarray, homography: np.ndarray) -> np.ndarray:
    return cv2.perspectiveTransform(points[None], homography)[0]


def _fours(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each point with every three of its neighbours, and the shape that each such four makes.

    A shape says where the nearer two lie between the point and the farthest, at any angle or zoom.
    """
    _, near = KDTree(points).query(points, _NEIGHBOURS + 1)
    choices = [(0, *three) for three in combinations(range(1, _NEIGHBOURS + 1), 3)]
    fours = near[:, choices].reshape(-1, 4)
    places = (points @ [1, 1j])[fours]
    places = places[:, 1:] - places[:, :1]
    shapes = places[:, :2] / np.where(places[:, 2:] == 0, 1, places[:, 2:])
    return fours, np.hstack([shapes.real, shapes.imag])


def _refined(
    homography: np.ndarray, before: np.ndarray, now: np.ndarray, slack: float
) -> np.ndarray | None:
    """A hand-held camera also tilts, so the fit spreads outwards from where it first held."""
    tree = KDTree(now)
    for _ in range(3):
        distances, nearest = tree.query(moved(before, homography), distance_upper_bound=3 * slack)
        near = np.isfinite(distances)
        if len(set(nearest[near])) < FEWEST:
            return None
        homography, _ = cv2.findHomography(before[near], now[nearest[near]], cv2.RANSAC, slack)
        if homography is None:
            return None
    return homography
