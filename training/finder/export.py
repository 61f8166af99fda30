"""The finder as an ONNX file, for tiles of any size."""

import json

import onnx
import torch
from torch import Tensor, nn

from training.field.finder import MULTIPLE, OUTPUTS
from training.field.levels import Levels
from training.field.onnx_file import ABOUT, INPUT
from training.finder.network import Network
from training.model.exporting import traced


class _OneTile(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, tile: Tensor) -> tuple[Tensor, Tensor]:
        logits, reaches = self.network(tile.permute(2, 0, 1)[None].float())
        return logits[0].sigmoid(), reaches[0]


def trace(network: Network) -> onnx.ModelProto:
    example = torch.zeros(4 * MULTIPLE, 6 * MULTIPLE, 3, dtype=torch.uint8)
    sides = {
        axis: MULTIPLE * torch.export.Dim(name) for axis, name in enumerate(["rows", "columns"])
    }
    return traced(_OneTile(network), example, [INPUT], OUTPUTS, sides)


def described(
    graph: onnx.ModelProto, id_: str, levels: Levels, dim: float, threshold: float
) -> bytes:
    """The file, with all that is needed to use it. A darker frame than `dim` is brightened."""
    about = {"format": 1, "id": id_, "levels": levels.model_dump(), "threshold": threshold}
    onnx.helper.set_model_props(graph, {ABOUT: json.dumps(about | {"dim": dim})})
    return bytes(graph.SerializeToString())
