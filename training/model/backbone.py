"""Any timm network as the source of FPNT's two feature maps, F1 and F2."""

import hashlib
from dataclasses import dataclass, field
from typing import Any, Self

import safetensors.torch
import timm
import torch
import torch.nn.functional as F
from timm.models import Eva, VisionTransformer
from torch import Tensor, nn

from pipeline.errors import PassingError, PestlineError
from training.model.design import Design
from training.model.mish import Mish

_CACHED_GRID = 2


@dataclass(frozen=True)
class Architecture:
    name: str
    size: int
    activation: str | None
    pretrained: bool
    # These act only in training, so they stay out of the fingerprint.
    train_scale: float = field(default=1, repr=False)
    drop_path: float = field(default=0, repr=False)

    @classmethod
    def of(cls, design: Design) -> Self:
        network = design.backbone, design.size, design.activation, design.pretrained
        return cls(*network, design.train_scale, design.drop_path)

    @property
    def is_transformer(self) -> bool:
        return timm.models.is_model_in_modules(self.name, ["vision_transformer"])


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
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)  # Random weights are equal on every worker.
            self.network = _network(architecture, architecture.pretrained and fetch)
        config = self.network.pretrained_cfg
        self.licence = config.get("license", "not stated")
        self.register_buffer("mean", 255 * torch.tensor(config["mean"]).view(3, 1, 1))
        self.register_buffer("spread", 255 * torch.tensor(config["std"]).view(3, 1, 1))
        self.eval()
        try:
            with torch.no_grad():
                (_, first), (_, last) = self._stages(torch.zeros(1, 3, *[architecture.size] * 2))
        except (AttributeError, AssertionError, RuntimeError) as error:
            raise _unusable(architecture, error) from None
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
        if scale == 1 or not self.architecture.is_transformer:
            return size
        patch = self.network.patch_embed.patch_size[0]
        return patch * max(1, round(scale * size / patch))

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
        return hashlib.sha256(repr(self.architecture).encode() + self.to_bytes()).hexdigest()[:16]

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
    try:
        config = timm.models.get_pretrained_cfg(name, allow_unregistered=False)
    except RuntimeError:
        raise PestlineError(
            f"params.yaml: `train.backbone` cannot be {name!r}: name one of `timm.list_models()`."
        ) from None
    assert config is not None
    options: dict[str, Any] = {"img_size": architecture.size} if config.fixed_input_size else {}
    if architecture.activation:
        options["act_layer"] = (
            Mish if architecture.activation == "mish" else architecture.activation
        )
    if architecture.is_transformer and architecture.train_scale < 1:
        options["dynamic_img_size"] = True
    if architecture.is_transformer and architecture.drop_path:
        options["drop_path_rate"] = architecture.drop_path
    try:
        network: Any = timm.create_model(name, pretrained=pretrained, num_classes=0, **options)
        network.prune_intermediate_layers(2, prune_head=True)
    except (AttributeError, AssertionError, KeyError, TypeError) as error:
        raise _unusable(architecture, error) from None
    except Exception as error:  # noqa: BLE001 - the download raises its HTTP library's own types
        raise weights_unavailable(name, error) from None
    return network


def weights_unavailable(name: str, error: Exception) -> PassingError:
    return PassingError(
        f"The pretrained weights of {name} cannot be fetched ({_first_line(error)}): give this "
        "machine access to huggingface.co, or copy a cache that holds them to $HF_HOME."
    )


def _unusable(architecture: Architecture, error: Exception) -> PestlineError:
    return PestlineError(
        f"{architecture.name} gives no feature maps with these parameters ({_first_line(error)}): "
        "change `train.backbone`, `train.size` or `train.activation` in params.yaml."
    )


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".")
