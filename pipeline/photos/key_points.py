"""The places by which a photo is recognised, each with a code of 128 bits for its surroundings.

OpenCV's SIFT finds the places. Its descriptor reads every pixel around each, which takes longer
than finding them, so the same histograms are taken here from a small grid of samples.
"""

from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np

MOST_POINTS = 128
# In a mirror image, a key point has the same code with these bits flipped.
MIRROR = np.uint64(0x5555_5555_5555_5555)

_AREA = 14_000  # Every photo is scaled to so many pixels, which even a poor copy still has.
_FLAT = 12  # Levels by which a border may vary.
_WINDOW = 7  # The width of the surroundings, in diameters of the key point.
_SAMPLES = 16  # Along each side of them.
_CELLS, _DIRECTIONS = 4, 8
_HALVINGS = 4


def key_points(grey: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Codes of two words, and places from 0 to 1. The most repeatable come first."""
    left, top, width, height = _inside_border(grey)
    size = [max(8, round(side * np.sqrt(_AREA / (width * height)))) for side in (width, height)]
    inside = grey[top : top + height, left : left + width]
    small = cv2.resize(inside, size, interpolation=cv2.INTER_AREA)
    # At full contrast, so that a dark or plain photo has key points too.
    cv2.normalize(small, small, 0, 255, cv2.NORM_MINMAX)
    points = _detect(small)
    centre, planes = _code_planes()
    bits = (_histograms(_surroundings(small, points)) - centre) @ planes > 0
    places = (points[:, :2] + 0.5) / size * (width, height) + (left, top)
    return np.packbits(bits, axis=1).view(np.uint64), places / grey.shape[::-1]


def _inside_border(grey: np.ndarray) -> Sequence[int]:
    """A wide border would leave the photo itself too few pixels."""
    corner = int(grey[0, 0])
    box = cv2.boundingRect(cv2.bitwise_not(cv2.inRange(grey, corner - _FLAT, corner + _FLAT)))
    return box if min(box[2:]) > min(grey.shape) / 4 else (0, 0, *grey.shape[::-1])


def _detect(grey: np.ndarray) -> np.ndarray:
    """Rows of x, y, diameter and angle in degrees."""
    # A tenth of the usual threshold, so that a plain leaf still has points beside its insect.
    sift = cv2.SIFT.create(MOST_POINTS, contrastThreshold=0.004, enable_precise_upscale=True)
    found = sorted(sift.detect(grey), key=lambda point: -point.response * point.size)
    rows = [(*point.pt, point.size, point.angle) for point in found[:MOST_POINTS]]
    return np.array(rows, np.float32).reshape(-1, 4)


def _surroundings(grey: np.ndarray, points: np.ndarray) -> np.ndarray:
    """A square of samples around each point, in its own scale and direction."""
    x, y, diameter, angle = points.T
    spacing = diameter * _WINDOW / _SAMPLES
    # Places are complex numbers, so that one product both turns and scales the grid.
    steps = np.arange(_SAMPLES, dtype=np.float32) - (_SAMPLES - 1) / 2
    grid = np.outer(spacing * np.exp(1j * np.radians(angle)), steps + 1j * steps[:, None])
    grid += (x + 1j * y)[:, None]
    # Wide surroundings are read from a halved photo, since sampling alone would alias.
    halvings = np.log2(spacing).round().clip(0, _HALVINGS)
    samples = np.empty(grid.shape, np.float32)
    for halved in range(_HALVINGS + 1):
        if (own := halvings == halved).any():
            places = grid[own] * 0.5**halved
            samples[own] = cv2.remap(
                grey, places.real, places.imag, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
            )
        grey = cv2.pyrDown(grey)
    return samples.reshape(-1, _SAMPLES, _SAMPLES)


def _histograms(samples: np.ndarray) -> np.ndarray:
    """As RootSIFT: for each direction and cell, the root of its share of all rise in level."""
    falling = samples[:, 1:, 1:] - samples[:, :-1, :-1]
    rising = samples[:, :-1, 1:] - samples[:, 1:, :-1]
    slopes = np.stack([falling + rising, falling - rising], axis=1)
    directions, cells = _bins()
    rises = directions @ slopes.reshape(len(samples), 2, len(cells))
    sums = np.maximum(rises, 0, out=rises).reshape(-1, len(cells)) @ cells
    sums = sums.reshape(-1, _DIRECTIONS * _CELLS**2)
    return np.sqrt(sums / sums.sum(axis=1, keepdims=True).clip(1))


@cache
def _bins() -> tuple[np.ndarray, np.ndarray]:
    """The directions, and how much each slope counts in each cell: less towards the rim."""
    angles = np.linspace(0, 2 * np.pi, _DIRECTIONS, endpoint=False, dtype=np.float32)
    along = np.arange(1, _SAMPLES) / _SAMPLES
    nearness = (1 - np.abs(along[:, None] * _CELLS - 0.5 - np.arange(_CELLS))).clip(0)
    weights = (nearness * np.exp(-2 * (along[:, None] - 0.5) ** 2)).astype(np.float32)
    return np.column_stack([np.cos(angles), np.sin(angles)]), np.kron(weights, weights)


@cache
def _code_planes() -> tuple[np.ndarray, np.ndarray]:
    """Random planes through the typical histogram. Each gives a bit: the side that one lies on.

    Noise stands in for photos, so that no code depends on what else a workspace holds.
    """
    # Unlike its successor, `RandomState` draws the same numbers in every version of NumPy.
    random = np.random.RandomState(0)
    octaves = [cv2.resize(random.randn(n, n), (128, 128)) for n in (4, 8, 16, 32, 64)]
    noise = np.clip(128 + 20 * np.sum(octaves, axis=0), 0, 255).astype(np.uint8)
    centre = _histograms(_surroundings(noise, _detect(noise))).mean(axis=0)
    # Mirroring reverses the directions, and the rows of cells.
    bins = np.arange(len(centre)).reshape(_DIRECTIONS, _CELLS, _CELLS)
    mirrored = bins[-np.arange(_DIRECTIONS), ::-1].ravel()
    planes = random.randn(len(centre), 128)
    planes += planes[mirrored] * np.resize([1, -1], 128)
    return (centre + centre[mirrored]) / 2, np.linalg.qr(planes)[0].astype(np.float32)
