"""Mish, in a form that compiles to less arithmetic than torch's own."""

from typing import Any

import torch
from torch import Tensor, nn


class Mish(nn.Mish):
    def forward(self, inputs: Tensor) -> Tensor:
        if self.training and torch.compiler.is_compiling():
            return BySigmoid.apply(inputs)
        return super().forward(inputs)


class BySigmoid(torch.autograd.Function):
    """With s = sigmoid(-x), tanh(softplus(x)) is 2 / (1 + s²) - 1: no logarithm and no tanh."""

    @staticmethod
    def forward(context: Any, inputs: Tensor) -> Tensor:
        context.save_for_backward(inputs)
        x, _, tanh = _terms(inputs)
        return (x * tanh).to(inputs.dtype)

    @staticmethod
    def backward(context: Any, slopes: Tensor) -> Tensor:
        x, s, tanh = _terms(*context.saved_tensors)
        return (slopes * (tanh + x * (1 - tanh * tanh) * (1 - s))).to(slopes.dtype)


def _terms(inputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    x = inputs.float()
    s = torch.sigmoid(-x)
    return x, s, 2 / (1 + s * s) - 1
