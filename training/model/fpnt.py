"""FPNT: a backbone, soft-VLAD and gated probability fusion."""

import math
from collections.abc import Iterable
from typing import NamedTuple, cast

import pandas as pd
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from training.files import UNFITTED_SURE
from training.model import vlad
from training.model.anchors import Anchors
from training.model.backbone import Backbone
from training.model.design import Design
from training.model.fusion import Experts, Gate, fuse


class Outputs(NamedTuple):
    """What the loss needs, all as logs of probabilities."""

    fused: Tensor  # photos × classes
    gates: Tensor  # photos × experts
    stages: Tensor  # photos × 2 × classes, from a linear layer on each of F1 and F2


class Answers(NamedTuple):
    probabilities: Tensor
    familiarity: Tensor
    unknown: Tensor

    @classmethod
    def joined(cls, batches: Iterable[Answers]) -> Answers:
        return cls(*(torch.cat(parts).cpu() for parts in zip(*batches, strict=True)))


class Head(nn.Module):
    """All that follows the backbone. Without experts, it is a linear layer on F2.

    A photo's *description* is its standardised, pooled F1 and F2, followed by V.
    """

    trust: Tensor
    least_familiarity: Tensor
    sure_from: Tensor  # By class, the least confidence of a sure answer.

    def __init__(
        self, design: Design, channels: tuple[int, int], classes: int, anchors: int
    ) -> None:
        super().__init__()
        self.channels = channels
        self.fine_tuned = design.fine_tune
        pooled, aggregated = sum(channels), vlad.WIDTH if design.clusters else 0
        self.standardise = nn.BatchNorm1d(pooled, affine=False)
        self.dropout = nn.Dropout(design.dropout)
        self.linear = nn.ModuleList(nn.Linear(count, classes) for count in channels)
        self.vlad = vlad.SoftVlad(channels, design.clusters) if design.clusters else None
        self.experts = nn.ModuleList(
            Experts(count + aggregated, design.experts // 2, classes)
            for count in (channels if design.experts else ())
        )
        gated = design.experts and design.gate
        self.gate = Gate(pooled + aggregated, design.experts, design.top_k) if gated else None
        # Set once training is over: see `training.fitting.steps`.
        self.anchors = Anchors(anchors, pooled, classes)
        self.register_buffer("trust", torch.tensor([1.0, 0.0]))  # In the experts and the anchors.
        self.register_buffer("least_familiarity", torch.tensor(0.0))
        self.register_buffer("sure_from", torch.full((classes,), UNFITTED_SURE))

    def train(self, mode: bool = True) -> Head:
        super().train(mode)
        self.standardise.train(mode and self.fine_tuned)  # Frozen features keep exact statistics.
        return self

    def forward(self, features: Tensor) -> Outputs:
        with torch.autocast(features.device.type, enabled=False):  # Gaussians need fp32.
            return self.classify(self.dropout(self.describe(features)))

    def describe(self, features: Tensor) -> Tensor:
        features = features.float()
        pooled = self.standardise(features[:, 0])
        if self.vlad is None:
            return pooled
        return torch.cat([pooled, self.vlad(features[:, 1:])], dim=1)

    def pooled(self, descriptions: Tensor) -> Tensor:
        return descriptions[:, : sum(self.channels)]

    def experts_with_inputs(self, descriptions: Tensor) -> list[tuple[Experts, Tensor]]:
        """Half of the experts see concat(F1, V), and half concat(F2, V)."""
        *stages, aggregated = descriptions.tensor_split([self.channels[0], sum(self.channels)], 1)
        return [
            (cast(Experts, experts), torch.cat([stage, aggregated], dim=1))
            for experts, stage in zip(self.experts, stages, strict=True)
        ]

    def classify(self, descriptions: Tensor) -> Outputs:
        pooled = self.pooled(descriptions).split(self.channels, dim=1)
        stages = torch.stack([layer(f) for layer, f in zip(self.linear, pooled, strict=True)], 1)
        stages = stages.log_softmax(dim=2)
        if self.experts:
            inputs = self.experts_with_inputs(descriptions)
            opinions = torch.cat([experts(f) for experts, f in inputs], dim=1)
        else:
            opinions = stages[:, 1:]
        if self.gate is None:
            gates = torch.full_like(opinions[:, :, 0], -math.log(opinions.shape[1]))
        else:
            gates = self.gate(descriptions)
        return Outputs(fuse(gates, opinions), gates, stages)

    def evidence(self, descriptions: Tensor) -> Tensor:
        """The experts' and the anchors' scores: photos × classes × 2."""
        votes = self.anchors(self.pooled(descriptions))
        return torch.stack([self.classify(descriptions).fused, votes], dim=2)

    def answer(self, descriptions: Tensor) -> Answers:
        probabilities = F.softmax((self.evidence(descriptions) * self.trust).sum(dim=2), dim=1)
        anchors = self._plain_f2(self.anchors.points.float() * self.anchors.lengths)
        familiarity = (self._plain_f2(self.pooled(descriptions)) @ anchors.T).amax(dim=1)
        return Answers(probabilities, familiarity, familiarity < self.least_familiarity)

    def _plain_f2(self, pooled: Tensor) -> Tensor:
        """As a unit vector. Standardising takes away what all pests share, and a kitchen lacks."""
        mean, variance = map(self.standardise.get_buffer, ("running_mean", "running_var"))
        plain = pooled * (variance + self.standardise.eps).sqrt() + mean
        return F.normalize(plain[:, self.channels[0] :], dim=1)


class Fpnt(nn.Module):
    """Its class names travel with it, so no class is ever known by its number alone."""

    def __init__(
        self, design: Design, classes: list[str], backbone: Backbone, anchors: int
    ) -> None:
        super().__init__()
        self.design = design
        self.classes = classes
        self.backbone = backbone.requires_grad_(design.fine_tune)
        self.head = Head(design, backbone.channels, len(classes), anchors)
        self.eval()

    def forward(self, pixels: Tensor) -> Outputs:
        return self.head(self.features(pixels))

    def features(self, pixels: Tensor) -> Tensor:
        features = self.backbone(pixels)
        return features if self.design.fine_tune else self.backbone.coarse(features)

    def answer(self, pixels: Tensor) -> Answers:
        return self.head.answer(self.head.describe(self.features(pixels)))

    def class_numbers(self, photos: pd.DataFrame) -> Tensor:
        return torch.tensor(pd.Index(self.classes).get_indexer(pd.Index(photos.label)))

    def trained_part(self) -> nn.Module:
        return self if self.design.fine_tune else self.head

    def parameter_count(self) -> int:
        anchors = self.head.anchors.buffers() if self.design.anchor_vote else ()
        return sum(values.numel() for values in (*self.parameters(), *anchors))
