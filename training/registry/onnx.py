"""A model as ONNX files, in fp32 and int8, each checked against PyTorch."""

import json
import os
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import torch
from onnxruntime.quantization import (
    CalibrationDataReader,
    QuantType,
    quantize_dynamic,
    quantize_static,
)
from torch import Tensor, nn

from pipeline.errors import PestlineError
from pipeline.store.places import PhotoPlace
from training.field import pixels
from training.field.classifier import OUTPUTS, FieldModel
from training.field.onnx_file import ABOUT, INPUT
from training.files import FIELD_MODEL, onnx_file
from training.model.exporting import quiet_export
from training.model.fpnt import Fpnt
from training.registry.record import Export
from training.scoring.scores import Guesses

_BACKBONE = "backbone/"
_SAMPLES = 16
_FP32_TOLERANCE = 1e-3
_INT8_PHOTOS = 2000
_INT8_LOSS = 0.01
_OUTLIER = 200  # Standard deviations. One step of int8 is then most of one.


class _OnePhoto(nn.Module):
    """Normalisation, calibration and the test for unknown are all in the graph."""

    def __init__(self, model: Fpnt) -> None:
        super().__init__()
        self.model = model

    def forward(self, square: Tensor) -> tuple[Tensor, Tensor]:
        answers = self.model.answer(square.permute(2, 0, 1)[None].float())
        return answers.probabilities[0], answers.unknown[0]


def export(model: Fpnt, id_: str, val: pd.DataFrame, guesses: Guesses, folder: Path) -> Export:
    """Writes `model.onnx` in the precision to use, and the other precision under its own name.

    `guesses` are PyTorch's for the validation photos `val`.
    """
    files = {name: folder / onnx_file(name) for name in ("fp32", "int8")}
    network = _OnePhoto(model.cpu()).eval()
    samples = [pixels.from_store(p.load(), model.design.size) for p in val.place[:_SAMPLES]]
    with quiet_export():
        graph = _trace(network, id_, _layers_with_outliers(network, samples[:4]))
        onnx.save(graph, files["fp32"])
        _quantise(graph, samples, files["int8"])

    difference = _largest_difference(network, FieldModel(files["fp32"], threads=1), samples[:4])
    if not difference < _FP32_TOLERANCE:
        raise PestlineError(
            f"The ONNX export of {model.design.backbone} differs from PyTorch by {difference:.3f}, "
            "so it is not promoted: name another `train.backbone` in params.yaml."
        )
    checked = val.head(_INT8_PHOTOS)
    top1 = guesses.marked(val).right.head(_INT8_PHOTOS).mean()
    int8_top1 = field_guesses(files["int8"], checked).marked(checked).right.mean()
    result = Export(
        precision="int8" if top1 - int8_top1 < _INT8_LOSS - 1e-9 else "fp32",
        photos=len(checked),
        fp32_largest_difference=difference,
        top1=top1,
        int8_top1=int8_top1,
    )
    files[result.precision].rename(folder / FIELD_MODEL)
    return result


def field_guesses(file: Path, photos: pd.DataFrame) -> Guesses:
    field = FieldModel(file, threads=1)

    def probabilities(place: PhotoPlace) -> np.ndarray:
        return field.run(pixels.from_store(place.load(), field.size))[0]

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return Guesses(field.classes, np.stack(list(pool.map(probabilities, photos.place))))


@torch.no_grad()
def _layers_with_outliers(network: _OnePhoto, squares: list[np.ndarray]) -> set[str]:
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


def _trace(network: _OnePhoto, id_: str, precise: set[str]) -> onnx.ModelProto:
    """The names of the backbone's nodes are marked, but for those of the `precise` layers."""
    size, classes = network.model.design.size, network.model.classes
    example = torch.zeros(size, size, 3, dtype=torch.uint8)
    try:
        program = torch.onnx.export(
            network, (example,), input_names=[INPUT], output_names=OUTPUTS, verbose=False
        )
    except torch.onnx.OnnxExporterError:
        raise PestlineError(
            f"{network.model.design.backbone} cannot be exported to ONNX, so it is not promoted: "
            "name another `train.backbone` in params.yaml."
        ) from None
    assert program is not None
    graph: onnx.ModelProto = program.model_proto
    for node in graph.graph.node:
        scopes = {entry.key: entry.value for entry in node.metadata_props}.get("namespace", "")
        if "backbone.network" in scopes and not any(f"{layer}:" in scopes for layer in precise):
            node.name = _BACKBONE + node.name
        del node.metadata_props[:]  # Stack traces, with this machine's paths.
    about = {"format": 1, "id": id_, "classes": classes, "size": size, "resize": "stretch, bicubic"}
    onnx.helper.set_model_props(graph, {ABOUT: json.dumps(about)})
    return graph


def _quantise(graph: onnx.ModelProto, samples: list[np.ndarray], path: Path) -> None:
    """Only the backbone, where the time goes. The head's Gaussians need their precision.

    As ONNX Runtime advises, a transformer finds its ranges as it runs, and a convolutional network
    takes them from samples. Weights get 7 bits, or sums would overflow on CPUs without VNNI.
    """
    # ONNX Runtime 1.30 transposes some weights, and then fails on the shapes recorded for them.
    weights = {tensor.name for tensor in graph.graph.initializer}
    for shape in [shape for shape in graph.graph.value_info if shape.name in weights]:
        graph.graph.value_info.remove(shape)
    # Named one by one, since the quantiser renames some nodes, and an exclusion then misses them.
    nodes = {n.name: n.op_type for n in graph.graph.node if n.name.startswith(_BACKBONE)}
    options = {"per_channel": True, "reduce_range": True, "nodes_to_quantize": list(nodes)}
    kinds = Counter(nodes.values())
    if kinds["MatMul"] > kinds["Conv"]:
        quantize_dynamic(graph, path, ["MatMul"], **options)
    else:
        quantize_static(graph, path, _Samples(samples), activation_type=QuantType.QUInt8, **options)


class _Samples(CalibrationDataReader):
    def __init__(self, squares: list[np.ndarray]) -> None:
        self._inputs = iter([{INPUT: square} for square in squares])

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._inputs, None)


@torch.no_grad()
def _largest_difference(network: _OnePhoto, field: FieldModel, squares: list[np.ndarray]) -> float:
    differences = [network(torch.tensor(s))[0].numpy() - field.run(s)[0] for s in squares]
    return float(np.abs(differences).max())
