"""Small steps on pixels that comparing photos and comparing frames have in common."""

import cv2
import numpy as np


def brightest(pixels: np.ndarray) -> np.ndarray:
    """Each pixel's highest channel."""
    red, green, blue = cv2.split(pixels)
    return cv2.max(cv2.max(red, green), blue)


def middle_ninth(pixels: np.ndarray) -> np.ndarray:
    rows, columns = (slice(side // 3, side - side // 3) for side in pixels.shape[:2])
    return pixels[rows, columns]
