"""A model's head as an ONNX graph.

Tracing takes longer than training a head does. So the graph is traced once for each design, with
the weights as inputs of any number of classes and anchors, and each model fills in its own.
"""

import hashlib

import onnx
import torch
from torch import Tensor, nn

from pipeline.workspace.stage_versions import stage_version
from training.data.graphs import FEATURES, Graphs
from training.field.classifier import OUTPUTS
from training.model.exporting import traced
from training.model.fpnt import Fpnt, Head

_FREE = {101: "classes", 103: "anchors"}  # Sizes that no other axis has.


class _Answers(nn.Module):
    """Calibration and the test for unknown are in the graph too."""

    def __init__(self, head: Head) -> None:
        super().__init__()
        self.head = head

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        answers = self.head.answer(self.head.describe(features))
        return answers.probabilities[0], answers.unknown[0]


class _WithWeights(nn.Module):
    def __init__(self, answers: _Answers) -> None:
        super().__init__()
        self.answers = answers
        self._names = list(answers.state_dict())

    def forward(self, inputs: list[Tensor]) -> tuple[Tensor, Tensor]:
        features, *weights = inputs
        named = dict(zip(self._names, weights, strict=True))
        return torch.func.functional_call(self.answers, named, features)


def head_graph(model: Fpnt, graphs: Graphs) -> onnx.GraphProto:
    """From the features that `graphs` give, which keep the trace."""
    design = f"{stage_version('promote')} {model.design.model_dump_json()}"
    path = graphs.folder / f"head-{hashlib.sha256(design.encode()).hexdigest()[:16]}.onnx"
    if not path.exists():
        graphs.workspace.write(path, _trace(model).SerializeToString())
    graph = onnx.load(path).graph
    needed = {name for node in graph.node for name in node.input}
    graph.initializer.extend(
        onnx.numpy_helper.from_array(value.numpy(), name)
        for name, value in _Answers(model.head).state_dict().items()
        if name in needed
    )
    del graph.input[1:]
    for axis in graph.output[0].type.tensor_type.shape.dim:
        axis.dim_value = len(model.classes)
    return onnx.compose.add_prefix_graph(graph, "head/", rename_inputs=False, rename_outputs=False)


@torch.no_grad()
def _trace(model: Fpnt) -> onnx.ModelProto:
    design = model.design
    answers = _Answers(Head(design, model.backbone.channels, *_FREE))
    axes = {size: torch.export.Dim(name) for size, name in _FREE.items()}
    weights = answers.state_dict()
    free = [
        {axis: axes[size] for axis, size in enumerate(value.shape) if size in axes}
        for value in weights.values()
    ]
    inputs = [model.features(torch.zeros(1, 3, design.size, design.size)), *weights.values()]
    return traced(_WithWeights(answers), inputs, [FEATURES, *weights], OUTPUTS, [{}, *free])
