"""The plainest copies: the whole picture again, perhaps mirrored or turned by right angles.

They need no fitting, and no search for what has changed. Any other pair takes the long way.
"""

import cv2
import numpy as np

from pipeline.dedupe.overlay import RIM, Overlay

_SLACK = 0.02  # By which key points may misplace a corner, as a share of the sides.
_SAME_LIGHT, _SAME_COLOUR = 8, 16  # Levels. The first is under the least change that ever counts.


def plain_overlay(below: np.ndarray, above: np.ndarray, transform: np.ndarray) -> Overlay | None:
    """As `overlay`, but None unless no place of the two differs."""
    exact = transform.round()
    if np.abs(transform - exact).max() > _SLACK or not _is_a_turn(exact):
        return None
    turned = above if exact[0, 0] else cv2.transpose(above)
    if turned.shape != below.shape or min(below.shape[:2]) <= 4 * RIM:
        return None
    for axis in np.flatnonzero(exact[:2, 2]).tolist():
        turned = cv2.flip(turned, 1 - axis)
    below, turned = below[RIM:-RIM, RIM:-RIM], turned[RIM:-RIM, RIM:-RIM]
    for blurred, most in ((_light, _SAME_LIGHT), (_colour, _SAME_COLOUR)):
        if cv2.norm(blurred(below), blurred(turned), cv2.NORM_INF) > most:
            return None
    return Overlay(below, turned, np.ones(below.shape[:2], np.uint8), 1, 1, (0, 0))


def _light(pixels: np.ndarray) -> np.ndarray:
    return cv2.GaussianBlur(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), (3, 3), 0)


def _colour(pixels: np.ndarray) -> np.ndarray:
    """JPEG keeps it far less exactly."""
    return cv2.blur(pixels, (5, 5))


def _is_a_turn(exact: np.ndarray) -> bool:
    """It takes corners to corners."""
    corners = exact[:2] @ [[0, 1, 0, 1], [0, 0, 1, 1], [1, 1, 1, 1]]
    return set(map(tuple, corners.T.tolist())) == {(0, 0), (0, 1), (1, 0), (1, 1)}
