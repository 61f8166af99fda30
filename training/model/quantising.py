"""A backbone's ONNX graph in int8."""

import tempfile
from collections import Counter
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import torch
from onnxruntime.quantization import (
    CalibrationDataReader,
    QuantType,
    quantize_dynamic,
    quantize_static,
)
from torch import Tensor, nn

from training.model.exporting import quiet_export

_LAYERS = "backbone.network"
_OUTLIER = 200  # Standard deviations. One step of int8 is then most of one.


def quantised(
    graph: onnx.ModelProto, network: nn.Module, samples: list[np.ndarray]
) -> onnx.ModelProto:
    """`graph` was traced from `network`, and is used up.

    As ONNX Runtime advises, a transformer finds its ranges as it runs, and a convolutional network
    takes them from samples. Weights get 7 bits, or sums would overflow on CPUs without VNNI.
    """
    # ONNX Runtime 1.30 transposes some weights, and then fails on the shapes recorded for them.
    weights = {tensor.name for tensor in graph.graph.initializer}
    for shape in [shape for shape in graph.graph.value_info if shape.name in weights]:
        graph.graph.value_info.remove(shape)
    precise = _layers_with_outliers(network, samples[:4])
    # Named one by one, since the quantiser renames some nodes, and an exclusion then misses them.
    nodes = {
        node.name: node.op_type
        for node in graph.graph.node
        if node.name.startswith(_LAYERS) and node.name.partition("/")[0] not in precise
    }
    options = {"per_channel": True, "reduce_range": True, "nodes_to_quantize": list(nodes)}
    kinds = Counter(nodes.values())
    with tempfile.TemporaryDirectory() as folder, quiet_export():
        path = Path(folder, "int8.onnx")
        if kinds["MatMul"] > kinds["Conv"]:
            quantize_dynamic(graph, path, ["MatMul"], **options)
        else:
            reader = _Samples(graph.graph.input[0].name, samples)
            quantize_static(graph, path, reader, activation_type=QuantType.QUInt8, **options)
        return onnx.load(path)


@torch.no_grad()
def _layers_with_outliers(network: nn.Module, squares: list[np.ndarray]) -> set[str]:
    """Linear layers with a few huge inputs, beside which int8 would round the rest to nothing."""
    found = set()

    def watch(name: str, _: nn.Module, inputs: tuple[Tensor]) -> None:
        if inputs[0].abs().max() > _OUTLIER * inputs[0].std():
            found.add(name)

    with ExitStack() as hooks:
        for name, layer in network.named_modules():
            if isinstance(layer, nn.Linear):
                hooks.enter_context(layer.register_forward_pre_hook(partial(watch, name)))
        for square in squares:
            network(torch.tensor(square))
    return found


class _Samples(CalibrationDataReader):
    def __init__(self, name: str, squares: list[np.ndarray]) -> None:
        self._inputs = iter([{name: square} for square in squares])

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._inputs, None)
