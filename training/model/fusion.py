"""Gated probability fusion (section 3.4 of the paper): a mixture of Gaussian experts."""

import math

import torch
from torch import Tensor, nn

_WIDTH = 128
_CLOSED = -1e4  # The log of a closed gate. Minus infinity would turn gradients into NaN.
_PRIOR_PHOTOS = 10.0  # EM counts the present Gaussians as this many photos, to steady rare classes.


class Gate(nn.Module):
    """Equation 6: the log of a softmax over the `top_k` largest values."""

    def __init__(self, inputs: int, experts: int, top_k: int) -> None:
        super().__init__()
        self.top_k = min(top_k, experts)
        self.values = nn.Linear(inputs, experts, bias=False)

    def forward(self, inputs: Tensor) -> Tensor:
        values = self.values(inputs)
        largest, experts = values.topk(self.top_k, dim=1)
        return torch.full_like(values, _CLOSED).scatter(1, experts, largest).log_softmax(dim=1)


class Experts(nn.Module):
    """Experts on one input. Each has its own projection, and in it a Gaussian for each class."""

    def __init__(self, inputs: int, count: int, classes: int, width: int = _WIDTH) -> None:
        super().__init__()
        self.shape = (count, width)
        self.projection = nn.Linear(inputs, count * width, bias=False)
        self.means = nn.Parameter(torch.zeros(count, classes, width))
        self.log_variances = nn.Parameter(torch.zeros(count, classes, width))
        self.log_priors = nn.Parameter(torch.zeros(count, 1, classes))

    def forward(self, inputs: Tensor) -> Tensor:
        """The log probability of each class by Bayes' rule: photos × experts × classes."""
        joint = self.log_density(self.project(inputs)) + self.log_priors
        return joint.log_softmax(dim=2).transpose(0, 1)

    def project(self, inputs: Tensor) -> Tensor:
        """Experts × photos × width."""
        return self.projection(inputs).unflatten(1, self.shape).transpose(0, 1)

    def log_density(self, points: Tensor) -> Tensor:
        """Equation 8, with the square multiplied out so that it is two matrix products."""
        precisions = (-self.log_variances).exp()
        constant = self.means.square() * precisions + self.log_variances + math.log(2 * math.pi)
        return (
            points @ (self.means * precisions).transpose(1, 2)
            - points.square() @ precisions.transpose(1, 2) / 2
            - constant.sum(dim=2)[:, None] / 2
        )

    @torch.no_grad()
    def start_at(self, weight: Tensor, bias: Tensor) -> None:
        """Every expert becomes the linear classifier `weight` (classes × the leading inputs).

        Gaussians of unit variance are a linear classifier whose weights are their means. Where
        there are fewer classes than dimensions, the rest keep their random start, which sets the
        experts apart.
        """
        left, strengths, right = torch.linalg.svd(weight, full_matrices=False)
        rank = min(len(strengths), self.shape[1])
        root = strengths[:rank].sqrt()
        projection = self.projection.weight.unflatten(0, self.shape)
        projection[:, :rank] = 0
        projection[:, :rank, : weight.shape[1]] = root[:, None] * right[:rank]
        self.means[:, :, :rank] = left[:, :rank] * root
        self.log_priors.copy_(bias + self.means.square().sum(dim=2)[:, None] / 2)

    @torch.no_grad()
    def maximise(self, points: Tensor, shares: Tensor) -> None:
        """EM's M step. `shares` (experts × classes × photos) says whose each point is."""
        counts = shares.sum(dim=2, keepdim=True)
        total = counts + _PRIOR_PHOTOS
        squares = self.log_variances.exp() + self.means.square()
        means = (shares @ points + _PRIOR_PHOTOS * self.means) / total
        squares = (shares @ points.square() + _PRIOR_PHOTOS * squares) / total
        self.means.copy_(means)
        self.log_variances.copy_((squares - means.square()).clamp(min=1e-6).log())
        self.log_priors.copy_(total.transpose(1, 2).log())


def fuse(log_gates: Tensor, log_probabilities: Tensor) -> Tensor:
    """Equation 7 in log space: the experts' probabilities, weighted by their gates and summed."""
    return (log_gates[:, :, None] + log_probabilities).logsumexp(dim=1)
