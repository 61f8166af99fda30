"""A model as ONNX files, in fp32 and int8, each checked against PyTorch."""

import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import torch
from onnxruntime.quantization import quantize_dynamic
from torch import Tensor, nn

from pipeline.errors import PestlineError
from pipeline.progress import progress
from training import pixels
from training.field import ABOUT, INPUT, OUTPUTS, FieldModel
from training.fpnt import Fpnt
from training.record import FIELD_MODEL, Export, onnx_file
from training.scores import Guesses

_FP32_PHOTOS = 8
_FP32_TOLERANCE = 1e-3
_INT8_PHOTOS = 2000
_INT8_LOSS = 0.01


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
    with _quiet():
        graph = _trace(network, id_)
        onnx.save(graph, files["fp32"])
        _quantise(graph, files["int8"])

    difference = _largest_difference(network, FieldModel(files["fp32"]), val.head(_FP32_PHOTOS))
    if not difference < _FP32_TOLERANCE:
        raise PestlineError(
            f"The ONNX export of {model.params.backbone} differs from PyTorch by {difference:.3f}, "
            "so it is not promoted: name another `train.backbone` in params.yaml."
        )
    checked = val.head(_INT8_PHOTOS)
    top1 = guesses.marked(val).right.head(_INT8_PHOTOS).mean()
    int8_top1 = field_guesses(FieldModel(files["int8"]), checked).marked(checked).right.mean()
    result = Export(
        precision="int8" if top1 - int8_top1 < _INT8_LOSS - 1e-9 else "fp32",
        photos=len(checked),
        fp32_largest_difference=difference,
        top1=top1,
        int8_top1=int8_top1,
    )
    files[result.precision].rename(folder / FIELD_MODEL)
    return result


def field_guesses(field: FieldModel, photos: pd.DataFrame) -> Guesses:
    rows = []
    with progress("Checking the export", len(photos)) as advance:
        for place in photos.place:
            rows.append(field.run(pixels.from_store(place.load(), field.size))[0])
            advance(1)
    return Guesses(field.classes, np.stack(rows))


def _trace(network: _OnePhoto, id_: str) -> onnx.ModelProto:
    size, classes = network.model.params.size, network.model.classes
    example = torch.zeros(size, size, 3, dtype=torch.uint8)
    try:
        program = torch.onnx.export(
            network, (example,), input_names=[INPUT], output_names=OUTPUTS, verbose=False
        )
    except torch.onnx.OnnxExporterError:
        raise PestlineError(
            f"{network.model.params.backbone} cannot be exported to ONNX, so it is not promoted: "
            "name another `train.backbone` in params.yaml."
        ) from None
    assert program is not None
    graph: onnx.ModelProto = program.model_proto
    for node in graph.graph.node:
        scopes = {entry.key: entry.value for entry in node.metadata_props}.get("namespace", "")
        node.name = f"backbone/{node.name}" if "backbone.network" in scopes else node.name
        del node.metadata_props[:]  # Stack traces, with this machine's paths.
    about = {"format": 1, "id": id_, "classes": classes, "size": size, "resize": "stretch, bicubic"}
    onnx.helper.set_model_props(graph, {ABOUT: json.dumps(about)})
    return graph


def _quantise(graph: onnx.ModelProto, path: Path) -> None:
    """Only the backbone, where the time goes. The head's Gaussians need their precision."""
    head = [node.name for node in graph.graph.node if not node.name.startswith("backbone/")]
    quantize_dynamic(graph, path, ["MatMul"], per_channel=True, nodes_to_exclude=head)


@torch.no_grad()
def _largest_difference(network: _OnePhoto, field: FieldModel, photos: pd.DataFrame) -> float:
    squares = [pixels.from_store(place.load(), field.size) for place in photos.place]
    differences = [network(torch.tensor(s))[0].numpy() - field.run(s)[0] for s in squares]
    return float(np.abs(differences).max())


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter and the quantiser warn of their own internals. We check their results."""
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(logging.NOTSET)
