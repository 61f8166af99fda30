"""Lays one photo over another, to within a pixel, and finds the part that both show."""

from dataclasses import dataclass

import cv2
import numpy as np

_FLAT = 8  # Levels by which a border may vary.
_LEAST_SIDE = 8
RIM = 3  # Pixels that are left out: resampling and sharpening treat them differently in each photo.


@dataclass(frozen=True)
class Overlay:
    """Two photos in the same frame, cut to the box around what they share."""

    below: np.ndarray
    above: np.ndarray
    shared: np.ndarray  # A mask.
    share_of_below: float  # Borders count as no part of a photo.
    share_of_above: float
    borders: tuple[float, float]  # The share of the lower, and of the upper, that is a border.


def overlay(below: np.ndarray, above: np.ndarray, transform: np.ndarray) -> Overlay | None:
    """`transform` maps places in `above` to places in `below`, which sets the resolution."""
    matrix = _in_pixels(transform, above, below)
    # Shrunk first, since warping alone would alias.
    size = np.array(above.shape[1::-1]) * np.linalg.norm(matrix[:2, :2], axis=0).clip(max=1)
    above = shrink(above, size)
    matrix = _in_pixels(transform, above, below)
    matrix = _correction(below, _warp(above, matrix, below)) @ matrix
    warped = _warp(above, matrix, below)

    own_below = _without_border(below, above, matrix)
    own_above = _without_border(above, below, np.linalg.inv(matrix))
    shared = own_below & _warp_mask(own_above, matrix, below)
    area = cv2.countNonZero(shared)
    share_of_below = area / max(1, cv2.countNonZero(own_below))
    share_of_above = area / max(1, cv2.countNonZero(own_above) * abs(np.linalg.det(matrix)))
    shared = cv2.erode(shared, np.ones((2 * RIM + 1,) * 2, np.uint8), borderValue=[0])
    x, y, width, height = cv2.boundingRect(shared)
    if min(width, height) < _LEAST_SIDE:
        return None
    box = np.s_[y : y + height, x : x + width]
    borders = 1 - cv2.mean(own_below)[0], 1 - cv2.mean(own_above)[0]
    return Overlay(below[box], warped[box], shared[box], share_of_below, share_of_above, borders)


def shrink(pixels: np.ndarray, size: np.ndarray) -> np.ndarray:
    width, height = size.clip(_LEAST_SIDE).round().astype(int).tolist()
    if (height, width) == pixels.shape[:2]:
        return pixels
    return cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA)


def _in_pixels(transform: np.ndarray, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    def to_pixels(image: np.ndarray) -> np.ndarray:
        return np.array([[image.shape[1], 0, -0.5], [0, image.shape[0], -0.5], [0, 0, 1]])

    return to_pixels(target) @ transform @ np.linalg.inv(to_pixels(source))


def _warp(pixels: np.ndarray, matrix: np.ndarray, frame: np.ndarray) -> np.ndarray:
    return cv2.warpAffine(pixels, matrix[:2], frame.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)


def _warp_mask(mask: np.ndarray, matrix: np.ndarray, frame: np.ndarray) -> np.ndarray:
    return cv2.warpAffine(mask, matrix[:2], frame.shape[1::-1], flags=cv2.INTER_NEAREST)


def _correction(below: np.ndarray, warped: np.ndarray) -> np.ndarray:
    """Key points were placed on a small copy. Following corners at this size is more exact."""
    fixed, moving = (_evened(pixels) for pixels in (below, warped))
    corners = _corners(np.minimum(*(np.abs(grey - np.int16(128)) for grey in (fixed, moving))))
    followed, found, _ = cv2.calcOpticalFlowPyrLK(
        moving, fixed, corners, corners.copy(), winSize=(16, 16), maxLevel=1, criteria=(3, 8, 0.03)
    )
    good = found.ravel() > 0
    if good.sum() < 8:
        return np.eye(3)
    fit, agree = cv2.estimateAffine2D(
        corners[good], followed[good], ransacReprojThreshold=0.8, maxIters=100, refineIters=3
    )
    if (
        fit is None
        or agree.sum() < max(8, good.sum() / 3)
        or abs(np.linalg.det(fit[:, :2]) - 1) > 0.3
    ):
        return np.eye(3)
    return np.vstack([fit, [0, 0, 1]])


def _evened(pixels: np.ndarray) -> np.ndarray:
    """Grey detail at a standard contrast, which light and recolouring do not alter."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    levels = cv2.subtract(cv2.blur(grey, (3, 3)), cv2.blur(grey, (21, 21)), dtype=cv2.CV_16S)
    gain = 25 / max(2.0, cv2.meanStdDev(levels)[1].item())
    return cv2.addWeighted(levels, gain, levels, 0, 128, dtype=cv2.CV_8U)


def _corners(strength: np.ndarray, cells: int = 7) -> np.ndarray:
    """The strongest place in each cell of a grid, so that all of the frame has a say."""
    height, width = (max(1, side // cells) for side in strength.shape)
    rows, columns = strength.shape[0] // height, strength.shape[1] // width
    grid = strength[: rows * height, : columns * width].reshape(rows, height, columns, width)
    y, x = np.divmod(grid.swapaxes(1, 2).reshape(rows, columns, -1).argmax(axis=2), width)
    top, left = np.indices((rows, columns))
    return np.stack([left * width + x, top * height + y], axis=2).reshape(-1, 2).astype(np.float32)


def _without_border(pixels: np.ndarray, other: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """A mask of the photo itself. `matrix` maps the other photo onto it.

    Where both are flat and alike, that is no border but a plain background, on which an insect
    may have landed.
    """
    flat = _flat_from_corners(pixels)
    if not flat.any():
        return 1 - flat
    covered = _warp_mask(np.ones(other.shape[:2], np.uint8), matrix, pixels)
    other = _warp(other, matrix, pixels)
    both = flat & covered
    colour = np.array(cv2.mean(other, both)[:3])
    if cv2.mean(cv2.inRange(other, colour - 25, colour + 25), both)[0] < 128:
        return 1 - flat
    is_sliver = cv2.countNonZero(both) < both.size / 20
    return 1 - flat | covered if is_sliver else np.ones_like(flat)


def _flat_from_corners(pixels: np.ndarray) -> np.ndarray:
    """A mask of the one flat colour that spreads from two or more corners, if there is one."""
    height, width = pixels.shape[:2]
    corners = [(x, y) for x in (1, width - 2) for y in (1, height - 2)]
    colours = np.array([pixels[y, x] for x, y in corners], np.int16)
    alike = np.abs(colours[:, None] - colours).max(axis=2) <= _FLAT
    seeds = alike[alike.sum(axis=1).argmax()]
    mask = np.zeros((height + 2, width + 2), np.uint8)
    if seeds.sum() >= 2:
        flags = 4 | cv2.FLOODFILL_FIXED_RANGE | cv2.FLOODFILL_MASK_ONLY
        for seed in np.flatnonzero(seeds):
            cv2.floodFill(pixels, mask, corners[seed], (0,), (_FLAT,) * 3, (_FLAT,) * 3, flags)
    return mask[1:-1, 1:-1]
