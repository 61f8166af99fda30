"""A backbone as ONNX graphs from one photo to its features, in fp32 and in int8.

A frozen backbone's are made once. They extract the features that the head learns from, and every
model on that backbone is one of them with a head joined on.
"""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Literal

import numpy as np
import onnx
import pandas as pd
import torch
from torch import Tensor, nn

from pipeline.errors import PestlineError
from pipeline.formats.json_file import JsonFile
from pipeline.workspace.paths import Workspace
from training.field import pixels
from training.field.onnx_file import INPUT, OnnxFile
from training.files import weights_file
from training.model.backbone import Backbone
from training.model.exporting import keep_weights_in, large_weights, traced
from training.model.quantising import quantised

Precision = Literal["fp32", "int8"]
FEATURES = "features"

_SAMPLES = 16
_LEAST_AGREEMENT = 0.9


class _OnePhoto(nn.Module):
    def __init__(self, backbone: Backbone, is_coarse: bool) -> None:
        super().__init__()
        self.backbone = backbone if backbone.device.type == "cpu" else copy.deepcopy(backbone).cpu()
        self.is_coarse = is_coarse

    def forward(self, square: Tensor) -> Tensor:
        features = self.backbone(square.permute(2, 0, 1)[None].float())
        return self.backbone.coarse(features) if self.is_coarse else features


class Agreement(JsonFile):
    share: float  # Of the variance of fp32's pooled features among photos, what int8 keeps.

    @property
    def precision(self) -> Precision:
        return "int8" if self.share >= _LEAST_AGREEMENT else "fp32"


@dataclass(frozen=True)
class Graphs:
    """Those of one backbone, kept in `folder`. Each is made when it is first asked for."""

    workspace: Workspace
    backbone: Backbone
    folder: Path
    is_coarse: bool = True

    def path(self, precision: Precision) -> Path:
        return self.folder / f"{precision}.onnx"

    def trace(self) -> None:
        """Makes the fp32 graph."""
        if self.path("fp32").exists():
            return
        architecture = self.backbone.architecture
        example = torch.zeros(architecture.size, architecture.size, 3, dtype=torch.uint8)
        try:
            graph = traced(_OnePhoto(self.backbone, self.is_coarse), example, [INPUT], [FEATURES])
            OnnxFile(self.folder, graph.SerializeToString()).session(threads=1)
        except Exception:  # noqa: BLE001 - ONNX Runtime's errors share no class
            raise PestlineError(
                f"{architecture.name} cannot be exported to ONNX: "
                "name another `train.backbone` in params.yaml."
            ) from None
        self._save(graph, "fp32")

    def quantise(self, photos: pd.DataFrame) -> Agreement:
        """Makes both, with some of these photos as samples."""
        record = self.folder / "int8.json"
        if agreement := Agreement.find(record):
            return agreement
        self.trace()
        size = self.backbone.architecture.size
        samples = [pixels.from_store(place.load(), size) for place in photos.place[:_SAMPLES]]
        fp32 = OnnxFile.at(self.path("fp32"))
        network = _OnePhoto(self.backbone, self.is_coarse)
        self._save(
            quantised(onnx.load_model_from_string(fp32.in_one_piece()), network, samples), "int8"
        )
        exact, rounded = (_pooled(file, samples) for file in (fp32, OnnxFile.at(self.path("int8"))))
        lost = np.square(rounded - exact).mean() / max(exact.var(axis=0).mean(), 1e-12)
        agreement = Agreement(share=round(max(0, 1 - float(lost)), 4))
        self.workspace.write(record, agreement.to_bytes())
        return agreement

    def _save(self, graph: onnx.ModelProto, precision: Precision) -> None:
        tensors = sorted(large_weights(graph.graph), key=lambda tensor: tensor.name)
        parts = [tensor.raw_data + bytes(-len(tensor.raw_data) % 64) for tensor in tensors]
        data, offsets = b"".join(parts), accumulate(map(len, parts), initial=0)
        keep_weights_in(data, zip(tensors, offsets, strict=False))
        self.workspace.write(self.folder / weights_file(data), data)
        self.workspace.write(self.path(precision), graph.SerializeToString())


def frozen_graphs(workspace: Workspace, backbone: Backbone) -> Graphs:
    """They lie with its cached features."""
    return Graphs(workspace, backbone, workspace.features / backbone.fingerprint())


@contextmanager
def graphs_of(workspace: Workspace, backbone: Backbone, is_fine_tuned: bool) -> Iterator[Graphs]:
    """A fine-tuned backbone's serve one model only, so they are not kept."""
    if not is_fine_tuned:
        yield frozen_graphs(workspace, backbone)
        return
    with workspace.scratch() as scratch:
        yield Graphs(workspace, backbone, scratch, is_coarse=False)


def _pooled(file: OnnxFile, squares: list[np.ndarray]) -> np.ndarray:
    session = file.session(threads=0)
    return np.stack([session.run(None, {INPUT: square})[0][0, 0] for square in squares])
