"""The gradient steps of an epoch."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pandas as pd
import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import Tensor, nn

from pipeline.progress import progress
from training import schedule
from training.augment import mix_up
from training.devices import device, fast_precision
from training.examples import Examples
from training.fpnt import Fpnt
from training.loss import class_weights, fuse_loss

_STEPS_WORTH_COMPILING = 3000  # Compiling takes a minute, and saves a fifth of each step.


class Trainer:
    """Gradient steps. Chance depends only on the seed and the step, so a resumed run is equal."""

    def __init__(self, model: Fpnt, examples: Examples, photos: pd.DataFrame) -> None:
        self._params = params = model.params
        self._examples = examples
        self._device = device()
        self.rank = dist.get_rank() if dist.is_initialized() else 0
        self._processes = dist.get_world_size() if dist.is_initialized() else 1
        self._classes = len(model.classes)
        self._targets = model.class_numbers(photos)
        self._weights = class_weights(self._targets, self._classes, params.balance).to(self._device)
        self.optimiser = _optimiser(model)
        self._network: Any = model.trained_part()
        on_gpu = self._device.type == "cuda"
        if on_gpu:
            torch.backends.cudnn.benchmark = True
            model.backbone.network.to(memory_format=torch.channels_last)
        if self._processes > 1:
            # A gate that is closed for a whole batch, or a backbone's last layers, go unused.
            self._network = nn.parallel.DistributedDataParallel(
                self._network, find_unused_parameters=True
            )
        steps = params.epochs * len(photos) / params.batch_size
        if on_gpu and params.fine_tune and steps > _STEPS_WORTH_COMPILING:
            self._network = torch.compile(self._network)

    def run_epoch(self, epoch: int) -> float:
        """The mean loss of epoch 1, 2, ..."""
        params = self._params
        random = np.random.default_rng([params.seed, epoch])
        steps = schedule.batches(len(self._targets), params.batch_size, self._processes, random)
        random = random.spawn(self._processes)[self.rank]
        torch.manual_seed(random.integers(2**63))
        self._network.train()
        total = torch.zeros((), device=self._device)  # Read once, so that no step waits for it.
        with progress(f"Epoch {epoch}", len(steps)) as advance:
            for step, (inputs, targets) in enumerate(self._prefetched(steps, random)):
                for group in self.optimiser.param_groups:
                    now = epoch - 1 + step / len(steps)
                    group["lr"] = schedule.learning_rate(group["peak"], now, params)
                with fast_precision(self._device):
                    outputs = self._network(inputs)
                loss = fuse_loss(outputs, targets, params)
                self.optimiser.zero_grad()
                loss.backward()
                self.optimiser.step()
                total += loss.detach()
                advance(1)
        return total.item() / len(steps)

    def _prefetched(
        self, steps: list[list[np.ndarray]], random: np.random.Generator
    ) -> Iterator[tuple[Tensor, Tensor]]:
        """The next batch is read, decoded and augmented while this one trains."""
        with ThreadPoolExecutor(1) as thread:
            coming = thread.submit(self._batch, steps[0][self.rank], random)
            for step in steps[1:]:
                ready = coming.result()
                coming = thread.submit(self._batch, step[self.rank], random)
                yield ready
            yield coming.result()

    def _batch(self, rows: np.ndarray, random: np.random.Generator) -> tuple[Tensor, Tensor]:
        numbers = self._targets[rows].to(self._device)
        smoothing = self._params.label_smoothing
        targets = F.one_hot(numbers, self._classes) * (1 - smoothing) + smoothing / self._classes
        batch = self._examples.inputs(rows, random), targets * self._weights[numbers, None]
        return mix_up(*batch, random) if "mixup" in self._params.augment else batch


def _optimiser(model: Fpnt) -> torch.optim.Optimizer:
    """Adam, if `weight_decay` is 0. Only the weights of layers decay."""
    params = model.params
    parts = [(model.head, params.learning_rate), (model.backbone, params.backbone_learning_rate)]
    groups: dict[tuple[float, float], list[nn.Parameter]] = {}
    for part, peak in parts:
        for name, weights in part.named_parameters():
            decays = name.endswith("weight") and weights.dim() > 1
            if weights.requires_grad:
                groups.setdefault((peak, params.weight_decay * decays), []).append(weights)
    return torch.optim.AdamW(
        {"params": weights, "peak": peak, "weight_decay": decay}
        for (peak, decay), weights in groups.items()
    )
