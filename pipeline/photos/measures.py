"""Quality measures of a photo, taken from its preview. `pipeline.photos.flags` judges them."""

from typing import Any

import numpy as np
from PIL import Image

_RAMP = 5  # Pixels.


def measure(small: Image.Image) -> dict[str, Any]:
    """Levels are from 0 to 255."""
    grey = small.convert("L")
    darker = np.cumsum(grey.histogram()) / (grey.width * grey.height)
    shadows, brightness, highlights = np.searchsorted(darker, [0.01, 0.5, 0.99]).tolist()
    rows = np.asarray(small)  # Row by row first, which NumPy does many pixels at a time.
    lowest, highest = rows.min(axis=0).min(axis=0), rows.max(axis=0).max(axis=0)
    return {
        "brightness": brightness,
        "highlights": highlights,
        "shadows": shadows,
        # The widest range in any channel: a single small insect on a plain sheet shows in it.
        "spread": int((highest - lowest).max()),
        "sharpness": _sharpness(np.asarray(grey, np.int16)),
    }


def brightness_of(image: Image.Image) -> int:
    """As `measure` gives it, but of a photo of any size, from a sample of its pixels."""
    sample = image.resize((64, 64), Image.Resampling.NEAREST).convert("L")
    return int(np.median(np.asarray(sample)))


def _sharpness(grey: np.ndarray) -> float:
    """How much of the strongest edges happens within one pixel: near 1 if crisp, 0.2 if a ramp.

    Only the strongest edges count, because a sharp insect often sits before a blurred leaf.
    """
    margin = min(grey.shape) // 25  # A frame or a scanner's edge is sharp on any photo.
    grey = grey[margin : len(grey) - margin, margin : grey.shape[1] - margin]
    if min(grey.shape) <= _RAMP:
        return 1.0
    near, far = (
        np.concatenate(
            [np.abs(lines[step:] - lines[:-step]).max(axis=0) for lines in (grey, grey.T)]
        )
        for step in (1, _RAMP)
    )
    strongest = np.argsort(far, kind="stable")[-(len(far) // 10) :]
    return float(near[strongest].sum() / max(1, far[strongest].sum()))
