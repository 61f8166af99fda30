"""The finder's training loop."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.optim.swa_utils import AveragedModel

from pipeline.progress import progress
from training.field.finder import STRIDE
from training.finder.loss import Targets, loss
from training.finder.network import Network
from training.finder.patches import Patch, Patches, Spot
from training.model.hardware import device, fast_precision

_LEARNING_RATE, _BACKBONE_SHARE = 2e-3, 0.3
_WARM_UP, _COOL_DOWN = 0.05, 0.7  # Shares of the steps.
_MEMORY = 0.98  # Of the running average of the weights, which is the result.
_MISTAKE_SCORE, _EMPTY_HEAT = 0.2, 0.02


def fit(network: Network, patches: Patches, steps: int, batch_size: int, pace: float) -> Network:
    """`pace` scales the learning rate."""
    where = device()
    network.to(where, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    optimiser = _optimiser(network, _LEARNING_RATE * pace)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser,
        lambda step: min((step + 1) / steps / _WARM_UP, 1, (1 - step / steps) / _COOL_DOWN),
    )
    average = AveragedModel(network, multi_avg_fn=_follow, use_buffers=True)
    with progress("train the finder", steps) as advance:
        for step in range(steps):
            batch = [patches.draw() for _ in range(batch_size)]
            pixels = torch.from_numpy(np.stack([patch.pixels for patch in batch])).to(where)
            targets = Targets.of(batch, where)
            with fast_precision(where):
                logits, reaches = network(pixels.permute(0, 3, 1, 2).float())
            optimiser.zero_grad()
            loss(logits, reaches, targets).backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 5)
            optimiser.step()
            schedule.step()
            average.update_parameters(network)
            if step > 2 * _WARM_UP * steps:
                patches.remember(_mistakes(batch, logits.detach(), targets))
            advance(1)
    network.load_state_dict(average.module.state_dict())
    return network.cpu().eval()


def _optimiser(network: Network, rate: float) -> torch.optim.Optimizer:
    own = [*network.sides.parameters(), *network.blends.parameters(), *network.head.parameters()]
    groups: list[dict[str, Any]] = [
        {"params": own},
        {"params": network.stages.parameters(), "lr": rate * _BACKBONE_SHARE},
    ]
    return torch.optim.AdamW(groups, rate, (0.9, 0.99), weight_decay=0.05, fused=True)


def _follow(averages: Sequence[Tensor], weights: Sequence[Tensor], count: Tensor | int) -> None:
    """Early on it forgets faster, or a short training would keep its random start."""
    memory = min(_MEMORY, int(count) / (int(count) + 10))
    for average, weight in zip(averages, weights, strict=True):
        if average.is_floating_point():
            average.lerp_(weight, 1 - memory)


def _mistakes(batch: list[Patch], logits: Tensor, targets: Targets) -> list[Spot]:
    """In each patch, where the network most wrongly saw an insect, if it did."""
    scores, cells = (logits.sigmoid() * (targets.heat < _EMPTY_HEAT)).flatten(1).max(dim=1)
    return [
        patch.spot_at((np.array(divmod(cell, logits.shape[-1]))[::-1] + 0.5) * STRIDE)
        for patch, score, cell in zip(batch, scores.tolist(), cells.tolist(), strict=True)
        if score > _MISTAKE_SCORE
    ]
