"""What a fitting starts from, and the checkpoint that says how far it has come."""

import io
import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from pipeline.workspace.paths import Workspace
from training.params import TrainParams


@dataclass(frozen=True)
class Fitting:
    workspace: Workspace
    params: TrainParams
    train: pd.DataFrame
    val: pd.DataFrame
    folder: Path  # Belongs to exactly these parameters and photos.

    @property
    def checkpoint(self) -> Path:
        return self.folder / "checkpoint.pt"

    @property
    def curves(self) -> Path:
        return self.folder / "curves"


@dataclass
class Checkpoint:
    weights: dict[str, Tensor]
    best_weights: dict[str, Tensor]
    optimiser: dict[str, Any] | None = None
    history: list[dict[str, float]] = field(default_factory=list)  # From epoch 0, the start.

    @classmethod
    def load(cls, fitting: Fitting) -> Checkpoint:
        return cls(
            **torch.load(fitting.checkpoint, map_location="cpu", weights_only=True, mmap=True)
        )

    def save(self, fitting: Fitting) -> None:
        torch.save(vars(self), buffer := io.BytesIO())
        fitting.workspace.write(fitting.checkpoint, buffer.getvalue())

    @property
    def best_epoch(self) -> int:
        return int(np.argmin([epoch["val_loss"] for epoch in self.history]))

    def is_over(self, params: TrainParams) -> bool:
        if not self.history:
            return False
        done = len(self.history) - 1
        return done >= params.epochs or done - self.best_epoch >= (params.patience or math.inf)
