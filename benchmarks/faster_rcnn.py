"""The finder's peer: torchvision's Faster R-CNN on a pretrained ResNet-50, as in AMI's traps.

It learns from the finder's own patches, at the finder's scale, with anchors that fit small insects.
"""

import time
from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image
from torchvision.models.detection import FasterRCNN
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.backbone_utils import resnet_fpn_backbone

from training.field.found import Found
from training.field.levels import Levels
from training.finder.frames import Frame
from training.finder.patches import SIDE, Patch, Patches
from training.finder.scores import LEAST_SCORE
from training.model.hardware import fast_precision
from training.model.pretrained import create_network

_BATCH, _RATE, _WARM_UP = 4, 3e-4, 0.05
_ANCHORS = ((16,), (32,), (64,), (128,), (256,))
_LEAST_SIDE = 4


class FasterRcnn:
    def __init__(self, scale: float) -> None:
        torch.manual_seed(0)
        self._levels = Levels(scale=scale, count=1)
        backbone = resnet_fpn_backbone(backbone_name="resnet50", weights=None, trainable_layers=3)
        trunk = create_network("resnet50.tv_in1k", pretrained=True, revision=None, num_classes=0)
        weights = trunk.state_dict()
        backbone.body.load_state_dict(weights)
        self._network = FasterRCNN(
            backbone,
            num_classes=2,
            rpn_anchor_generator=AnchorGenerator(_ANCHORS, ((0.5, 1.0, 2.0),) * len(_ANCHORS)),
            box_batch_size_per_image=32,  # A patch has few insects.
            box_score_thresh=LEAST_SCORE,
            box_detections_per_img=1000,
        )

    def train(self, frames: Sequence[Frame], seconds: float) -> int:
        """Returns the steps that fitted into that time."""
        start, steps = time.perf_counter(), 0
        patches = Patches(frames, self._levels, (), seed=0)
        learnt = [weight for weight in self._network.parameters() if weight.requires_grad]
        optimiser = torch.optim.AdamW(learnt, _RATE, fused=True)
        self._network.train()
        self._keep_size(SIDE, SIDE)
        while (share := (time.perf_counter() - start) / seconds) < 1:
            optimiser.param_groups[0]["lr"] = _RATE * min(share / _WARM_UP, 1 - share)
            batch = [patches.draw() for _ in range(_BATCH)]
            with fast_precision(torch.device("cpu")):
                losses = self._network([_tensor(one.pixels) for one in batch], _targets(batch))
            optimiser.zero_grad()
            torch.stack(list(losses.values())).sum().backward()
            torch.nn.utils.clip_grad_norm_(learnt, 5)
            optimiser.step()
            steps += 1
        self._network.eval()
        return steps

    @torch.inference_mode()
    def find(self, frame: Image.Image, least_score: float) -> Found:
        size = self._levels.size_of(0, frame)
        self._keep_size(*size)
        (found,) = self._network([_tensor(self._levels.pixels(0, frame))])
        edges = found["boxes"].numpy() * np.tile(np.divide(frame.size, size), 2)
        return Found(edges, found["scores"].numpy()).above(least_score)

    def _keep_size(self, width: int, height: int) -> None:
        transform = self._network.transform
        transform.min_size, transform.max_size = (min(width, height),), max(width, height)


def _tensor(pixels: np.ndarray) -> torch.Tensor:
    return torch.tensor(pixels).permute(2, 0, 1) / 255


def _targets(batch: Sequence[Patch]) -> list[dict[str, torch.Tensor]]:
    inside = [torch.tensor(one.edges.clip(0, SIDE), dtype=torch.float32) for one in batch]
    boxes = [own[(own[:, 2:] - own[:, :2] >= _LEAST_SIDE).all(dim=1)] for own in inside]
    return [{"boxes": own, "labels": torch.ones(len(own), dtype=torch.long)} for own in boxes]
