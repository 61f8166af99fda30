"""Photos and models, a letter for each label or answer."""

import numpy as np
import pandas as pd

from training.scoring.scores import Guesses


def photos(labels, groups=None):
    return pd.DataFrame({"label": list(labels), "group": groups or range(len(labels))})


def saying(names, classes="abc"):
    """A model that names these classes, and whose second choice is always the first class."""
    second = np.linspace(0.02, 0, len(classes))
    chosen = np.array([[name == other for other in classes] for name in names])
    return Guesses(list(classes), 0.9 * chosen + second)
