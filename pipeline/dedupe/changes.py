"""What differs between two overlaid photos, once recolouring and resampling are allowed for."""

from dataclasses import dataclass

import cv2
import numpy as np

from pipeline.dedupe.overlay import Overlay, detail

_LEAST_CONTRAST = 14  # Levels.
_NOISE_FACTOR = 5
_FAINT = 0.5  # Of the limit: where a change ends.
_LEAST_PIXELS = 3
_MARGIN = 0.2


@dataclass(frozen=True)
class Change:
    """A patch in which the photos differ."""

    area: float  # As a share of what the photos share.
    is_writing: bool
    is_marginal: bool  # Near an edge, where logos go.


def likeness(pair: Overlay) -> float:
    """The correlation of the photos' detail."""
    shared = pair.shared[::2, ::2] > 0
    a, b = (detail(pixels)[::2, ::2][shared] for pixels in (pair.below, pair.above))
    # Clipped, so that a few strong edges, of a frame or a watermark, cannot decide.
    a, b = (d.clip(-(limit := 2 + 1.5 * np.abs(d).mean()), limit) for d in (a, b))
    return float(a @ b / max(1e-6, np.sqrt((a @ a) * (b @ b))))


def changes(pair: Overlay) -> list[Change]:
    excess = unexplained(pair)
    strong = (excess > 1).view(np.uint8)
    if cv2.countNonZero(strong) < _LEAST_PIXELS:
        return []
    faint = (excess > _FAINT).view(np.uint8)
    gap = max(excess.shape) // 50 * 2 + 1  # Joins letters into words, and words into lines.
    joined = cv2.dilate(faint, np.ones((gap // 4 * 2 + 1, gap), np.uint8))
    count, patches, boxes, centres = cv2.connectedComponentsWithStats(joined)
    sizes = np.bincount(patches[strong > 0], minlength=count)
    found = []
    for patch in np.flatnonzero(sizes >= _LEAST_PIXELS):
        x, y, width, height = boxes[patch, :4]
        box = np.s_[y : y + height, x : x + width]
        within = patches[box] == patch
        difference = cv2.absdiff(pair.below[box], pair.above[box]).max(axis=2)
        from_centre = np.abs(centres[patch] / excess.shape[::-1] - 0.5).max()
        found.append(
            Change(
                area=sizes[patch] / cv2.countNonZero(pair.shared),
                is_writing=_is_writing(faint[box] & within, difference * within),
                is_marginal=from_centre > 0.5 - _MARGIN,
            )
        )
    return found


def _is_writing(mask: np.ndarray, difference: np.ndarray) -> bool:
    """A line of writing is long, and crosses many strokes. No insect is both."""
    centre, sides, angle = cv2.minAreaRect(cv2.findNonZero(mask))
    if sides[0] < sides[1]:
        sides, angle = sides[::-1], angle + 90
    length, height = (round(side) + 1 for side in sides)
    if length < 2.5 * height:
        return False
    level = cv2.getRotationMatrix2D(centre, angle, 1)
    level[:, 2] += np.array([length - 1, height - 1]) / 2 - centre
    line = cv2.warpAffine(difference, level, (length, height)).astype(np.float32)
    middle = line[height // 4 : height - height // 4]
    strokes = np.abs(np.diff(middle, axis=1)).sum(axis=1).mean() / (
        2 * np.percentile(middle, 95) + 1
    )
    return bool(strokes >= 4.5)


def unexplained(pair: Overlay) -> np.ndarray:
    """For each pixel, how far the photos differ, as a multiple of what chance could do."""
    a, b = (cv2.GaussianBlur(pixels, (3, 3), 0) for pixels in (pair.below, pair.above))
    sampled = pair.shared[::3, ::3] > 0
    a_colours, b_colours = (p[::3, ::3][sampled].astype(np.float32) for p in (a, b))
    if _colourfulness(a_colours) < _colourfulness(b_colours):
        a, b, a_colours, b_colours = b, a, b_colours, a_colours
    recolouring = _recolouring(a_colours, b_colours)
    a = cv2.transform(a, recolouring)
    # Light may fall differently, and a tone curve is no straight line.
    slow = cv2.blur(cv2.subtract(b, a, dtype=cv2.CV_16S).clip(-20, 20), (41, 41))
    a = cv2.add(a, slow, dtype=cv2.CV_8U)
    near = np.ones((3, 3), np.uint8)
    beyond = cv2.max(
        cv2.max(cv2.subtract(a, cv2.dilate(b, near)), cv2.subtract(cv2.erode(b, near), a)),
        cv2.max(cv2.subtract(b, cv2.dilate(a, near)), cv2.subtract(cv2.erode(a, near), b)),
    )
    red, green, blue = cv2.split(beyond)
    noise = np.median(cv2.absdiff(a, b)[::3, ::3][sampled])
    return (
        cv2.max(cv2.max(red, green), blue)
        * pair.shared
        / np.float32(_LEAST_CONTRAST + _NOISE_FACTOR * noise)
    )


def _colourfulness(colours: np.ndarray) -> float:
    red, green, blue = colours[::4].T
    return float((red - green).std() + (green - blue).std())


def _recolouring(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The 3×4 map of colours. It is held back from changes that only a few pixels ask for."""
    terms = np.column_stack([source, np.ones(len(source), np.float32)]).astype(np.float64)
    restraint = np.diag([4.0, 4.0, 4.0, 1e-6]) * len(source)
    weights = np.ones((len(source), 1))
    for _ in range(2):
        weighted = (terms * weights).T
        change = np.linalg.solve(weighted @ terms + restraint, weighted @ (target - source))
        error = np.abs(terms @ change - (target - source)) @ np.ones((3, 1))
        weights = error <= 3 * error.mean()
    return change.T + np.eye(3, 4)
