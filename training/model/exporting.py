"""What every export to ONNX shares."""

import logging
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import onnx
import torch
from onnx.external_data_helper import set_external_data
from torch import Tensor, nn

from training.files import weights_file

_LARGE_BYTES = 1024  # Smaller tensors may be shapes, which ONNX Runtime needs in the graph itself.


@contextmanager
def quiet_export() -> Iterator[None]:
    """The exporter and the quantiser warn of their own internals. We check their results."""
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(logging.NOTSET)


def traced(
    network: nn.Module,
    example: Tensor | list[Tensor],
    inputs: list[str],
    outputs: list[str],
    free_axes: dict[int, Any] | list[dict[int, Any]] | None = None,
) -> onnx.ModelProto:
    """Each node's name starts with that of its innermost module, and a slash."""
    with quiet_export():
        program = torch.onnx.export(
            network.eval(),
            (example,),
            input_names=inputs,
            output_names=outputs,
            dynamic_shapes=[free_axes] if free_axes else None,
            verbose=False,
        )
    assert program is not None
    graph: onnx.ModelProto = program.model_proto
    for node in graph.graph.node:
        about = {entry.key: entry.value for entry in node.metadata_props}
        modules = re.findall(r"([\w.]+): [\w.]+/", about.get("namespace", ""))
        node.name = f"{modules[-1] if modules else ''}/{node.name}"
        del node.metadata_props[:]  # Stack traces, with this machine's paths.
    return graph


def large_weights(graph: onnx.GraphProto) -> list[onnx.TensorProto]:
    return [tensor for tensor in graph.initializer if len(tensor.raw_data) >= _LARGE_BYTES]


def keep_weights_in(data: bytes, places: Iterable[tuple[onnx.TensorProto, int]]) -> None:
    """Each tensor gives up its bytes, which `data` holds at that offset."""
    name = weights_file(data)
    for tensor, offset in places:
        set_external_data(tensor, name, offset, len(tensor.raw_data))
        tensor.ClearField("raw_data")
