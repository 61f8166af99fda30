"""Any timm network as the source of FPNT's two feature maps, F1 and F2."""

import hashlib
from dataclasses import dataclass, field, replace
from typing import Any, Self

import safetensors.torch
import torch
import torch.nn.functional as F
from timm.layers import DropPath
from timm.models import Eva, VisionTransformer
from torch import Tensor, nn

from pipeline.errors import PestlineError
from training.model.design import Design
from training.model.mish import Mish
from training.model.pretrained import create_network, first_line, pretrained_config

_CACHED_GRID = 2
_MISFITS = (AttributeError, AssertionError, KeyError, RuntimeError, TypeError)  # From timm.


@dataclass(frozen=True)
class Architecture:
    name: str
    size: int
    activation: str | None
    pretrained: bool
    # The fingerprint has the weights themselves, and the last two act only in training.
    revision: str | None = field(default=None, repr=False)
    train_scale: float = field(default=1, repr=False)
    drop_path: float = field(default=0, repr=False)

    @classmethod
    def of(cls, design: Design) -> Self:
        """As it answers."""
        return cls(design.backbone, design.size, design.activation, design.pretrained)

    @classmethod
    def to_train(cls, design: Design) -> Self:
        plain = replace(cls.of(design), revision=design.revision)
        if not design.fine_tune:
            return plain
        return replace(plain, train_scale=design.train_scale, drop_path=design.drop_path)


class Backbone(nn.Module):
    """From pixels (photos × RGB × size × size, 0 to 255) to features (photos × rows × channels).

    The channels are those of F1, then those of F2. The first row describes the whole photo, and
    each other row one cell of F2's grid.
    """

    mean: Tensor
    spread: Tensor
    _to_coarse: Tensor

    def __init__(self, architecture: Architecture, *, fetch: bool = True) -> None:
        """Without `fetch`, the caller loads the weights."""
        super().__init__()
        self.architecture = architecture
        self._fingerprint: str | None = None  # Kept while it is frozen.
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)  # Random weights are equal on every worker.
            self.network = _network(architecture, architecture.pretrained and fetch)
        config = self.network.pretrained_cfg
        self.licence = config.get("license", "not stated")
        self.register_buffer("mean", 255 * torch.tensor(config["mean"]).view(3, 1, 1))
        self.register_buffer("spread", 255 * torch.tensor(config["std"]).view(3, 1, 1))
        self.eval()
        try:
            first, last = self._blank_maps(architecture.size)
        except _MISFITS as error:
            raise _unusable(architecture, error) from None
        self._check_training()
        self.channels = (first.shape[1], last.shape[1])
        self.coarse_shape = (1 + _CACHED_GRID**2, sum(self.channels))
        cells = torch.eye(last.shape[2:].numel()).view(-1, *last.shape[2:])
        to_coarse = F.adaptive_avg_pool2d(cells, _CACHED_GRID).flatten(1).T
        self.register_buffer("_to_coarse", torch.block_diag(torch.ones(1), to_coarse), False)

    @property
    def device(self) -> torch.device:
        return self.mean.device

    @property
    def train_size(self) -> int:
        """Of augmented photos. A crop shows its insect larger, so it needs fewer pixels."""
        size, scale = self.architecture.size, self.architecture.train_scale
        if scale == 1:
            return size
        cell = self.network.feature_info[-1]["reduction"]
        return int(cell * max(1, round(scale * size / cell)))

    def forward(self, pixels: Tensor) -> Tensor:
        (whole_1, map_1), (whole_2, map_2) = self._stages(pixels)
        if map_1.shape[2:] != map_2.shape[2:]:
            map_1 = F.adaptive_avg_pool2d(map_1, (map_2.shape[2], map_2.shape[3]))
        cells = torch.cat([map_1, map_2], dim=1).flatten(2).transpose(1, 2)
        return torch.cat([torch.cat([whole_1, whole_2], dim=1)[:, None], cells], dim=1)

    def coarse(self, features: Tensor) -> Tensor:
        """The same on a 2×2 grid, which is small enough to keep for every photo."""
        return self._to_coarse @ features.float()

    def to_bytes(self) -> bytes:
        weights = {name: value.contiguous() for name, value in self.state_dict().items()}
        return safetensors.torch.save(weights)

    def fingerprint(self) -> str:
        """Equal for backbones that give equal features."""
        if self._fingerprint is None or any(weights.requires_grad for weights in self.parameters()):
            content = repr(self.architecture).encode() + self.to_bytes()
            self._fingerprint = hashlib.sha256(content).hexdigest()[:16]
        return self._fingerprint

    def load(self, weights: dict[str, Tensor], fingerprint: str) -> None:
        self.load_state_dict(weights)
        self._fingerprint = fingerprint

    @torch.no_grad()
    def _blank_maps(self, size: int) -> list[Tensor]:
        return [grid for _, grid in self._stages(torch.zeros(1, 3, size, size))]

    def _check_training(self) -> None:
        """Some of timm's networks take any option, and ignore it."""
        architecture = self.architecture
        if architecture.drop_path and not any(isinstance(m, DropPath) for m in self.modules()):
            raise _unheeded(architecture, "drop_path", 0)
        if architecture.train_scale < 1:
            try:
                self._blank_maps(self.train_size)
            except _MISFITS:
                raise _unheeded(architecture, "train_scale", 1) from None

    def _stages(self, pixels: Tensor) -> list[tuple[Tensor, Tensor]]:
        """The pooled features and the map of each of the last two stages."""
        inputs = (pixels - self.mean) / self.spread
        inputs = inputs.contiguous(memory_format=torch.channels_last)
        options = {"indices": 2, "norm": True, "intermediates_only": True}
        stages = self.network.forward_intermediates
        if isinstance(self.network, VisionTransformer | Eva) and self.network.cls_token is not None:
            blocks = stages(inputs, return_prefix_tokens=True, **options)
            return [(prefix[:, 0], grid) for grid, prefix in blocks]
        return [(grid.mean(dim=(2, 3)), grid) for grid in stages(inputs, **options)]


def _network(architecture: Architecture, pretrained: bool) -> Any:
    name = architecture.name
    config = pretrained_config(name)
    options: dict[str, Any] = {"img_size": architecture.size} if config.fixed_input_size else {}
    if architecture.activation:
        options["act_layer"] = (
            Mish if architecture.activation == "mish" else architecture.activation
        )
    if config.fixed_input_size and architecture.train_scale < 1:
        options["dynamic_img_size"] = True
    if architecture.drop_path:
        options["drop_path_rate"] = architecture.drop_path
    try:
        network = create_network(name, pretrained, architecture.revision, num_classes=0, **options)
        network.prune_intermediate_layers(2, prune_head=True)
    except _MISFITS as error:
        if "drop_path_rate" in str(error):
            raise _unheeded(architecture, "drop_path", 0) from None
        if "dynamic_img_size" in str(error):
            raise _unheeded(architecture, "train_scale", 1) from None
        raise _unusable(architecture, error) from None
    return network


def _unheeded(architecture: Architecture, parameter: str, neutral: int) -> PestlineError:
    return PestlineError(
        f"params.yaml: {architecture.name} cannot train with `train.{parameter}`: "
        f"set that to {neutral}, or name another `train.backbone`."
    )


def _unusable(architecture: Architecture, error: Exception) -> PestlineError:
    return PestlineError(
        f"{architecture.name} gives no feature maps with these parameters ({first_line(error)}): "
        "change `train.backbone`, `train.size` or `train.activation` in params.yaml."
    )
