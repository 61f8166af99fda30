"""Logistic regression on standardised features: the baseline, and where the experts start."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

# scikit-learn's C times the number of features, so that one value suits any backbone.
_USUAL = 4.0
_TRIED = (1.0, 2.0, 4.0, 8.0, 16.0, 64.0)


def linear_layer(features: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Weights (classes × features) and biases. Every class must be among `targets`."""
    return _layer(_fit(LogisticRegression(), _USUAL, features, targets))


def best_linear_layer(
    train: np.ndarray, train_targets: np.ndarray, val: np.ndarray, val_targets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The same, with the regularisation that is best on `val`."""
    regression = LogisticRegression(warm_start=True)
    layers: dict[float, tuple[np.ndarray, np.ndarray]] = {}
    for freedom in _TRIED:
        _fit(regression, freedom, train, train_targets)
        loss = log_loss(val_targets, regression.predict_proba(val), labels=regression.classes_)
        if layers and loss > min(layers):
            break
        layers[loss] = _layer(regression)
    return layers[min(layers)]


def _fit(
    regression: LogisticRegression, freedom: float, features: np.ndarray, targets: np.ndarray
) -> LogisticRegression:
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return regression.set_params(C=freedom / features.shape[1]).fit(features, targets)


def _layer(regression: LogisticRegression) -> tuple[np.ndarray, np.ndarray]:
    weight, bias = regression.coef_.astype("float32"), regression.intercept_.astype("float32")
    if len(weight) == 1:  # Of two classes, scikit-learn keeps only the difference.
        return np.concatenate([-weight, weight]) / 2, np.concatenate([-bias, bias]) / 2
    return weight, bias
