"""An insect's *look*: a few grey pixels, by which it is known again in a later frame."""

import numpy as np
from PIL import Image

SIDE = 12
_REACH = 0.6  # From the box's centre, of its longer side.


def looks_of(frame: Image.Image, edges: np.ndarray) -> np.ndarray:
    """A row of bytes for each box."""
    centres = (edges[:, :2] + edges[:, 2:]) / 2
    reach = (_REACH * (edges[:, 2:] - edges[:, :2]).max(axis=1, keepdims=True)).clip(min=1)
    areas = np.hstack([centres - reach, centres + reach]).clip(0, frame.size * 2)
    squares = [
        np.asarray(frame.resize((SIDE, SIDE), Image.Resampling.BILINEAR, area).convert("L"))
        for area in map(tuple, areas.tolist())
    ]
    return np.array(squares, np.uint8).reshape(-1, SIDE * SIDE)


def comparable(looks: np.ndarray) -> np.ndarray:
    """The product of two rows is their correlation, which changing light leaves as it is."""
    centred = looks - looks.mean(axis=1, keepdims=True, dtype=np.float32)
    return centred / np.linalg.norm(centred, axis=1, keepdims=True).clip(min=1e-6)
