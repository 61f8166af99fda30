"""What each cell of a patch should say, and the loss on what it does say."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torchvision.ops import generalized_box_iou_loss

from pipeline.photos.boxes import areas
from training.field.finder import STRIDE
from training.finder.patches import SIDE, Patch

_CELLS = np.arange(0, SIDE, STRIDE) + STRIDE / 2  # Their centres.
_BELL, _LEAST_BELL = 0.18, 2.0  # A bell's deviation: as a share of its box's side, and in pixels.
_NEAR = 0.3  # Cells from this height of a bell learn its box.
_NO_PEAK = 0.99
_BOX_WEIGHT = 2


class Targets(NamedTuple):
    heat: Tensor  # 1 at each insect's centre, and a bell around it in which mistakes cost little.
    reaches: Tensor
    weights: Tensor  # Of the cells that learn a box. Each box has 1 in all.

    @classmethod
    def of(cls, patches: Sequence[Patch], device: torch.device) -> Self:
        parts = zip(*map(_targets, patches), strict=True)
        return cls(*(torch.from_numpy(np.stack(part)).to(device) for part in parts))


def loss(logits: Tensor, reaches: Tensor, targets: Targets) -> Tensor:
    """CenterNet's focal loss on the centres, and generalised IoU on the boxes."""
    scores, is_centre, is_near = logits.sigmoid(), targets.heat == 1, targets.weights > 0
    missed = (1 - scores) ** 2 * F.logsigmoid(logits)
    imagined = (1 - targets.heat) ** 4 * scores**2 * F.logsigmoid(-logits)
    as_edges = logits.new_tensor([-1, -1, 1, 1])
    found, wanted = reaches.permute(0, 2, 3, 1)[is_near], targets.reaches[is_near]
    misfit = (
        generalized_box_iou_loss(found * as_edges, wanted * as_edges) @ targets.weights[is_near]
    )
    total = _BOX_WEIGHT * misfit - torch.where(is_centre, missed, imagined).sum()
    return total / is_centre.sum().clamp(min=1)


def _targets(patch: Patch) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    heat, weights = np.zeros((2, len(_CELLS), len(_CELLS)), np.float32)
    reaches = np.zeros((*heat.shape, 4), np.float32)
    for at in np.argsort(-areas(patch.edges)):  # A small insect beside a large one keeps its cells.
        start, end = patch.edges[at].reshape(2, 2)
        centre, spread = (start + end) / 2, np.maximum((end - start) * _BELL, _LEAST_BELL)
        across, down = np.exp(-(((_CELLS - centre[:, None]) / spread[:, None]) ** 2) / 2)
        bell = np.outer(down, across)
        if patch.is_wanted[at] and ((centre >= 0) & (centre < SIDE)).all():
            bell /= bell.max()
            rows, columns = np.nonzero((bell > _NEAR) & (bell >= heat))
            cells = np.column_stack([_CELLS[columns], _CELLS[rows]])
            reaches[rows, columns] = np.hstack([cells - start, end - cells])
            weights[rows, columns] = bell[rows, columns] / bell[rows, columns].sum()
        else:
            bell *= _NO_PEAK
        np.maximum(heat, bell, out=heat)
    return heat, reaches, weights
