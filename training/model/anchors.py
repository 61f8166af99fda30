"""Anchors: the features of training photos, kept in the model. They are not in the paper.

Each votes for classes through a Gaussian kernel, which tells an insect's eggs, larvae and adults
apart where one Gaussian a class cannot. The nearest also says how familiar a photo is.
"""

from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor, nn

MOST = 4096
_SHARPNESS = 2.0
_RIDGE = 0.5
_BATCH = 2048


class Anchors(nn.Module):
    points: Tensor  # In fp16, since they are most of what each promotion stores.
    lengths: Tensor  # Of the points, before they were scaled to one.
    votes: Tensor

    def __init__(self, count: int, width: int, classes: int) -> None:
        super().__init__()
        self.register_buffer("points", torch.zeros(count, width, dtype=torch.float16))
        self.register_buffer("lengths", torch.zeros(count, 1))
        self.register_buffer("votes", torch.zeros(count, classes))

    def forward(self, pooled: Tensor) -> Tensor:
        """The vote for each class."""
        return self._nearness(pooled) @ self.votes

    def place(self, pooled: Tensor, targets: Tensor) -> None:
        """On the photos given, or, of too many, on the same number from each class."""
        order = targets.argsort(stable=True)
        turn = torch.arange(len(order)) - torch.searchsorted(targets[order], targets[order])
        chosen = order[turn.argsort(stable=True)[: len(self.points)]]
        self.points.copy_(F.normalize(pooled[chosen], dim=1))
        self.lengths.copy_(pooled[chosen].norm(dim=1, keepdim=True))

    def fit(self, pooled: Tensor, targets: Tensor, weights: Tensor) -> None:
        """Kernel ridge regression on the anchors (Nyström). `weights` is by class."""
        self.votes.copy_(self._solve(*self._moments(pooled, targets, weights)))

    def out_of_fold(
        self, pooled: Tensor, targets: Tensor, weights: Tensor, folds: Tensor
    ) -> Tensor:
        """Each photo's votes when the labels of its whole fold are left out."""
        gram, moment = self._moments(pooled, targets, weights)
        votes = torch.empty(len(pooled), len(weights))
        for fold in folds.unique():
            held = folds == fold
            own_gram, own_moment = self._moments(pooled[held], targets[held], weights)
            fitted = self._solve(gram - own_gram, moment - own_moment)
            votes[held] = torch.cat([rows @ fitted for rows in self._rows(pooled[held])]).float()
        return votes

    def _nearness(self, pooled: Tensor) -> Tensor:
        return _kernel(F.normalize(pooled, dim=1) @ self.points.float().T)

    def _rows(self, pooled: Tensor) -> Iterator[Tensor]:
        # In double precision, since the normal equations square the condition number.
        for batch in pooled.split(_BATCH):
            yield self._nearness(batch).double()

    def _moments(self, pooled: Tensor, targets: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
        count, classes = self.votes.shape
        gram = torch.zeros(count, count, dtype=torch.float64)
        moment = torch.zeros(count, classes, dtype=torch.float64)
        for rows, batch in zip(self._rows(pooled), targets.split(_BATCH), strict=True):
            weighted = rows.T * weights[batch]
            gram.addmm_(weighted, rows)
            moment.addmm_(weighted, F.one_hot(batch, classes).double() - 1 / classes)
        return gram, moment

    def _solve(self, gram: Tensor, moment: Tensor) -> Tensor:
        points = self.points.double()
        system = _kernel(points @ points.T).mul_(_RIDGE).add_(gram)
        system.diagonal().add_(1e-4)  # Two anchors may be one point.
        return torch.cholesky_solve(moment, torch.linalg.cholesky(system))


def _kernel(cosines: Tensor) -> Tensor:
    return (_SHARPNESS * (cosines - 1)).exp()
