"""A centre-point detector: each cell says whether an insect's centre is in it, and its extent."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from training.field.finder import GREY
from training.field.levels import TYPICAL_SIZE
from training.model.pretrained import create_network

# Of ResNet-18's weights, these adapt to insects fastest.
BACKBONE = "resnet18.tv_in1k"

_WIDTH = 48
_SPREAD = 58  # Of a pixel's levels, in the photos that the backbone learnt from.
_FIRST_LOGIT = -4.0  # Nearly every cell is empty.
_MOST_LOG_REACH = 4


class Network(nn.Module):
    def __init__(self, pretrained: bool = False) -> None:
        super().__init__()
        resnet = create_network(BACKBONE, pretrained, revision=None)
        layers = dict(resnet.named_children())
        # Edges and colours are the same everywhere, and learning them again is slow.
        self.stem = nn.Sequential(*(layers[name] for name in ("conv1", "bn1", "act1", "maxpool")))
        self.stem.requires_grad_(False)
        stages = [list(layers[f"layer{number}"].children()) for number in (1, 2, 3)]
        self.stages = nn.ModuleList(nn.Sequential(*blocks[:1]) for blocks in stages)
        self.sides = nn.ModuleList(_convolution(width, 1) for width in (64, 128, 256))
        self.blends = nn.ModuleList(_convolution(_WIDTH, 3) for _ in stages[1:])
        self.head = nn.Conv2d(_WIDTH, 5, 3, padding=1)
        nn.init.normal_(self.head.weight, std=0.01)
        self.head.bias = nn.Parameter(torch.tensor([_FIRST_LOGIT, 0, 0, 0, 0]))

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """Each cell's logit, and how far the box reaches left, up, right and down from it."""
        features, sides = self.stem((pixels - GREY) / _SPREAD), []
        for stage, side in zip(self.stages, self.sides, strict=True):
            features = stage(features)
            sides.append(side(features))
        blended = sides.pop()
        for blend in self.blends:
            blended = blend(sides.pop() + F.interpolate(blended, scale_factor=2.0))
        cells = self.head(blended).float()
        reaches = cells[:, 1:].clamp(-_MOST_LOG_REACH, _MOST_LOG_REACH).exp() * (TYPICAL_SIZE / 2)
        return cells[:, 0], reaches


def _convolution(inputs: int, side: int) -> nn.Module:
    convolution = nn.Conv2d(inputs, _WIDTH, side, padding=side // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(_WIDTH), nn.ReLU(inplace=True))
