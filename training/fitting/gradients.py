"""The gradient steps of an epoch."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch
import torch.distributed as dist
import torch.nn.functional as F
from timm.optim import param_groups_layer_decay
from torch import Tensor, nn

from pipeline.progress import progress
from training.data.augment import mix_up
from training.data.examples import Examples
from training.data.prefetch import Batch, prefetched
from training.fitting import schedule
from training.fitting.loss import class_weights, fuse_loss
from training.model.fpnt import Fpnt
from training.model.hardware import device, fast_precision, fitting_the_gpu
from training.params import TrainParams

_STEPS_WORTH_COMPILING = 3000  # Compiling takes 90 s, and saves about a fifth of a step.


class GradientSteps:
    """Gradient steps. Chance depends only on the seed and the step, so a resumed run is equal."""

    def __init__(
        self, params: TrainParams, model: Fpnt, examples: Examples, photos: pd.DataFrame
    ) -> None:
        self._params = params
        self._examples = examples
        self._device = device()
        self.rank = dist.get_rank() if dist.is_initialized() else 0
        self._processes = dist.get_world_size() if dist.is_initialized() else 1
        self._classes = len(model.classes)
        self._targets = model.class_numbers(photos)
        self._weights = class_weights(self._targets, self._classes, params.balance).to(self._device)
        if params.fine_tune:
            model.backbone.network.to(memory_format=torch.channels_last)
        self.optimiser = _optimiser(model, params)
        self._compiled = _worth_compiling(params, len(photos), self._device)
        self._network = _compiled(model) if self._compiled else model.trained_part()
        if dist.is_initialized():
            # A gate that is closed for a whole batch, or a backbone's last layers, go unused.
            self._network = nn.parallel.DistributedDataParallel(
                self._network, find_unused_parameters=True
            )

    def run_epoch(self, epoch: int) -> float:
        """The mean loss of epoch 1, 2, ..."""
        params = self._params
        random = np.random.default_rng([params.seed, epoch])
        steps = schedule.batches(len(self._targets), params.batch_size, self._processes, random)
        own = [step[self.rank] for step in steps]
        if self._compiled:  # Some batches have a photo more, and each size is compiled anew.
            own = [rows[: len(own[-1])] for rows in own]
        random = random.spawn(self._processes)[self.rank]
        batches = prefetched(partial(self._batch, random=random), own, self._device)
        torch.manual_seed(random.integers(2**63))
        self._network.train()
        total = torch.zeros((), device=self._device)  # Read once, so that no step waits for it.
        with (
            fitting_the_gpu(),
            progress(f"Epoch {epoch}", len(steps)) as advance,
            torch.backends.cudnn.flags(enabled=True, benchmark=True),
        ):
            for step, (inputs, targets) in enumerate(batches):
                for group in self.optimiser.param_groups:
                    now = epoch - 1 + step / len(steps)
                    group["lr"] = schedule.learning_rate(group["peak"], now, params)
                total += self._step(inputs, targets)
                advance(1)
        return total.item() / len(steps)

    def _step(self, inputs: Tensor, targets: Tensor) -> Tensor:
        self.optimiser.zero_grad()
        with fast_precision(self._device):
            outputs = self._network(inputs)
        loss = fuse_loss(outputs, targets, self._params)
        loss.backward()
        self.optimiser.step()
        return loss.detach()

    def _batch(self, rows: np.ndarray, random: np.random.Generator) -> Batch:
        numbers = self._targets[rows].to(self._device)
        smoothing = self._params.label_smoothing
        targets = F.one_hot(numbers, self._classes) * (1 - smoothing) + smoothing / self._classes
        inputs = self._examples.inputs(rows, self._params.augment, random)
        batch = inputs, targets * self._weights[numbers, None]
        return mix_up(*batch, random) if "mixup" in self._params.augment else batch


def _worth_compiling(params: TrainParams, photos: int, where: torch.device) -> bool:
    steps = params.epochs * photos / params.batch_size
    return where.type == "cuda" and params.fine_tune and steps > _STEPS_WORTH_COMPILING


def _compiled(model: Fpnt) -> nn.Module:
    """Only the backbone: the head's many small kernels take long to compile, and no time to run."""
    torch.compiler.reset()  # `compare` trains more networks than torch keeps code for.
    # Left to itself, the compiler gives up channels-last wherever convolutions have groups.
    options: Any = {"force_layout_optimization": True}
    backbone: Any = torch.compile(model.backbone, dynamic=False, options=options)
    return nn.Sequential(backbone, model.head)


def _optimiser(model: Fpnt, params: TrainParams) -> torch.optim.Optimizer:
    """Adam, if `weight_decay` is 0. Only the weights of layers decay."""
    parts = [(model.head, params.learning_rate), (model.backbone, params.backbone_learning_rate)]
    scales = _layer_scales(model, params.layer_decay)
    groups: dict[tuple[float, float], list[nn.Parameter]] = {}
    for part, peak in parts:
        for name, weights in part.named_parameters():
            decays = name.endswith("weight") and weights.dim() > 1
            if weights.requires_grad:
                rate = peak * scales.get(weights, 1)
                groups.setdefault((rate, params.weight_decay * decays), []).append(weights)
    return torch.optim.AdamW(
        [
            {"params": weights, "peak": peak, "weight_decay": decay}
            for (peak, decay), weights in groups.items()
        ],
        fused=params.fine_tune or None,
    )


def _layer_scales(model: Fpnt, layer_decay: float) -> dict[Tensor, float]:
    """Each block learns at `layer_decay` times the rate of the next."""
    if layer_decay == 1:
        return {}
    groups = param_groups_layer_decay(model.backbone.network, layer_decay=layer_decay)
    return {weights: group["lr_scale"] for group in groups for weights in group["params"]}
