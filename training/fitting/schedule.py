"""The learning rate over time, and the batches of an epoch."""

import math

import numpy as np

from training.params import TrainParams

_FLOOR = 1e-7
_DECAY = 0.7


def learning_rate(peak: float, epoch: float, params: TrainParams) -> float:
    """Warm-up, a steady stretch, then cosine cycles, each starting at 0.7 of the one before."""
    if epoch < params.warmup_epochs:
        return max(_FLOOR, peak * epoch / params.warmup_epochs)
    cycling = epoch - params.warmup_epochs - params.steady_epochs
    if cycling < 0:
        return peak
    cycle, position = divmod(cycling / params.cycle_epochs, 1)
    return _FLOOR + (peak * _DECAY**cycle - _FLOOR) * (1 + math.cos(math.pi * position)) / 2


def batches(
    photos: int, batch_size: int, processes: int, random: np.random.Generator
) -> list[list[np.ndarray]]:
    """For each step, each process's photos.

    Batches are evened out, so none is left with the one photo that batch norm cannot take.
    """
    steps = max(1, min(math.ceil(photos / batch_size), photos // (2 * processes)))
    return [
        np.array_split(batch, processes)
        for batch in np.array_split(random.permutation(photos), steps)
    ]
