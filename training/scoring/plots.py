"""Pictures of scores, as PNG. They need no browser and no internet."""

import io
import warnings

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from pipeline.dataset.evaluation import Calibration

matplotlib.rcParams["text.parse_math"] = False  # A class's name is text, whatever is in it.

_LONGEST_NAME = 32


def confusion(marked: pd.DataFrame) -> bytes:
    classes = sorted({*marked.label, *marked.predicted})
    shares = pd.crosstab(marked.label, marked.predicted, normalize="index")
    side = 4.5 + 0.15 * len(classes)
    figure = Figure((side + 1, side), layout="constrained")
    axes = figure.subplots()
    matrix = shares.reindex(index=classes, columns=classes, fill_value=0)
    image = axes.imshow(matrix, cmap="Blues", vmin=0, vmax=1)
    axes.set_xticks(range(len(classes)), _short(classes), rotation=90, fontsize=8)
    axes.set_yticks(range(len(classes)), _short(classes), fontsize=8)
    axes.set(title="Confusion on the test split", xlabel="Predicted", ylabel="Label")
    figure.colorbar(image, label="Share of the label's photos", shrink=0.6)
    return _png(figure)


def bars(table: pd.DataFrame, title: str) -> bytes:
    """A row of bars for each row of `table`, whose values are fractions."""
    figure = Figure((8, 1.5 + 0.25 * len(table)), layout="constrained")
    axes = figure.subplots()
    height = 0.8 / len(table.columns)
    for number, column in enumerate(table.columns):
        middles = np.arange(len(table)) - 0.4 + height * (number + 0.5)
        axes.barh(middles, table[column], height, label=column)
    axes.set_yticks(range(len(table)), _short(table.index.tolist()), fontsize=8)
    axes.set(title=title, xlim=(0, 1), ylim=(len(table) - 0.4, -0.6), axisbelow=True)
    axes.grid(axis="x", alpha=0.3)
    figure.legend(loc="outside lower center", ncols=len(table.columns), frameon=False)
    return _png(figure)


def losses(history: list[dict[str, float]]) -> bytes:
    figure = Figure((6, 4), layout="constrained")
    axes = figure.subplots()
    names = {"train_loss": "Training: the fuse loss", "val_loss": "Validation: calibrated log loss"}
    for column, name in names.items():
        axes.plot([epoch.get(column, np.nan) for epoch in history], marker=".", label=name)
    axes.set(title="Loss", xlabel="Epoch")
    axes.locator_params(axis="x", integer=True)
    axes.legend(frameon=False)
    return _png(figure)


def reliability(calibration: Calibration) -> bytes:
    bins = pd.DataFrame(map(dict, calibration.bins))
    figure = Figure((4.5, 4.5), layout="constrained")
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], color="grey", linestyle=":")
    axes.scatter(bins.confidence, bins.top1, s=10 + 600 * bins.photos / bins.photos.sum())
    title = f"Calibration on the test split: error {calibration.error:.1%}"
    axes.set(title=title, xlabel="Confidence", ylabel="Top-1")
    return _png(figure)


def _short(names: list[str]) -> list[str]:
    return [name if len(name) <= _LONGEST_NAME else f"{name[:_LONGEST_NAME]}…" for name in names]


def _png(figure: Figure) -> bytes:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(buffer := io.BytesIO(), format="png", dpi=100)
    return buffer.getvalue()
