"""soft-VLAD (section 3.3 of the paper): one vector V from the local features of F1 and F2."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

WIDTH = 256
_LOCAL_WIDTH = 128
_SHARPNESS = 10.0  # Of the first assignment. Squared distances between unit vectors are 0 to 4.


class SoftVlad(nn.Module):
    def __init__(self, channels: tuple[int, int], clusters: int) -> None:
        super().__init__()
        self.channels = channels
        self.reduce = nn.ModuleList(nn.Linear(count, _LOCAL_WIDTH) for count in channels)
        self.assign = nn.Linear(_LOCAL_WIDTH, clusters)  # The paper's 1×1 convolution.
        self.centres = nn.Parameter(torch.zeros(clusters, _LOCAL_WIDTH))
        self.output = nn.Linear(clusters * _LOCAL_WIDTH, WIDTH)

    def forward(self, cells: Tensor) -> Tensor:
        residuals = F.normalize(self.residuals(self.local_features(cells)), dim=2)
        return self.output(F.normalize(residuals.flatten(1), dim=1))

    def local_features(self, cells: Tensor) -> Tensor:
        """Those of F1 and those of F2, as one set of unit vectors of one width."""
        stages = zip(self.reduce, cells.split(self.channels, dim=2), strict=True)
        return F.normalize(torch.cat([reduce(stage) for reduce, stage in stages], dim=1), dim=2)

    def residuals(self, local: Tensor) -> Tensor:
        """Equations 4 and 5: for each centre, the sum of its share of each feature's residual."""
        shares = self.assign(local).softmax(dim=2).transpose(1, 2)
        return shares @ local - shares.sum(dim=2, keepdim=True) * self.centres

    @torch.no_grad()
    def start_at(self, centres: Tensor) -> None:
        """Assignment becomes a softmax of minus the squared distance to each centre."""
        self.centres.copy_(centres)
        self.assign.weight.copy_(2 * _SHARPNESS * centres)
        self.assign.bias.copy_(-_SHARPNESS * centres.square().sum(dim=1))
