"""A model as ONNX files in fp32 and int8: its head, joined on to each graph of its backbone.

The weights stay in files of their own, so that DVC stores a frozen backbone's only once.
"""

import json
import shutil
from pathlib import Path
from typing import get_args

import numpy as np
import onnx
import pandas as pd
import torch

from pipeline.errors import PestlineError
from pipeline.workspace.paths import Workspace
from training.data.graphs import Graphs, Precision, graphs_of
from training.field import pixels
from training.field.classifier import FieldModel
from training.field.onnx_file import ABOUT
from training.files import FIELD_MODEL, HEAD, onnx_file, weights_file, weights_named_in
from training.model.exporting import keep_weights_in, large_weights
from training.model.fpnt import Fpnt
from training.registry.head_graph import head_graph
from training.registry.record import Export
from training.scoring.scores import Guesses

_FP32_PHOTOS = 4
_FP32_TOLERANCE = 1e-3
_INT8_PHOTOS = 2000
_INT8_LOSS = 0.01


def export(
    workspace: Workspace, model: Fpnt, id_: str, val: pd.DataFrame, guesses: Guesses, folder: Path
) -> Export:
    """Writes `model.onnx` in the precision to use, and the other precision under its own name.

    `folder` holds the head's file. `guesses` are PyTorch's for the validation photos `val`.
    """
    model.cpu()
    with graphs_of(workspace, model.backbone, model.design.fine_tune) as graphs:
        agreement = graphs.quantise(val)
        _write(model, id_, graphs, folder)
    result = Export(
        precision=agreement.precision,
        fp32_largest_difference=_fp32_difference(model, folder / onnx_file("fp32"), val),
        int8_agreement=agreement.share,
        weights=sorted(path.name for path in folder.glob("*.bin")),
    )
    if model.design.fine_tune:  # Its head has never seen int8's features.
        checked, field = val.head(_INT8_PHOTOS), FieldModel(folder / onnx_file("int8"), threads=1)
        rounded = Guesses(field.classes, field.run_stored(checked.place)[0])
        result.photos = len(checked)
        result.top1 = top1 = float(guesses.marked(val).right.head(_INT8_PHOTOS).mean())
        result.int8_top1 = int8_top1 = float(rounded.marked(checked).right.mean())
        result.precision = "int8" if top1 - int8_top1 < _INT8_LOSS - 1e-9 else "fp32"
    (folder / onnx_file(result.precision)).rename(folder / FIELD_MODEL)
    return result


def _write(model: Fpnt, id_: str, graphs: Graphs, folder: Path) -> None:
    head = head_graph(model, graphs)
    _share_weights(head, folder)
    about = {
        "format": 1,
        "id": id_,
        "classes": model.classes,
        "sure_from": [round(least, 4) for least in model.head.sure_from.tolist()],
        "size": model.design.size,
        "resize": "stretch, bicubic",
    }
    for precision in get_args(Precision):
        whole = onnx.load(graphs.path(precision), load_external_data=False)
        for name in weights_named_in(whole.SerializeToString()):
            shutil.copyfile(graphs.folder / name, folder / name)
        # onnx's own `merge_models` would need all the weights in memory.
        for part in ("node", "initializer"):
            getattr(whole.graph, part).extend(getattr(head, part))
        del whole.graph.output[:]
        whole.graph.output.extend(head.output)
        onnx.helper.set_model_props(whole, {ABOUT: json.dumps(about)})
        (folder / onnx_file(precision)).write_bytes(whole.SerializeToString())


def _share_weights(head: onnx.GraphProto, folder: Path) -> None:
    """Their file has the very bytes of the head's own, so DVC stores one of the two."""
    data = (folder / HEAD).read_bytes()
    places = [(tensor, data.find(tensor.raw_data)) for tensor in large_weights(head)]
    keep_weights_in(data, [(tensor, at) for tensor, at in places if at > 0 and at % 4 == 0])
    (folder / weights_file(data)).write_bytes(data)


@torch.no_grad()
def _fp32_difference(model: Fpnt, file: Path, val: pd.DataFrame) -> float:
    field = FieldModel(file)
    squares = [pixels.from_store(place.load(), field.size) for place in val.place[:_FP32_PHOTOS]]
    exact = model.answer(torch.from_numpy(np.stack(squares)).permute(0, 3, 1, 2).float())
    exported = np.stack([field.run(square)[0] for square in squares])
    difference = float(np.abs(exact.probabilities.numpy() - exported).max())
    if not difference < _FP32_TOLERANCE:
        raise PestlineError(
            f"The ONNX export of {model.design.backbone} differs from PyTorch by {difference:.3f}, "
            "so it is not promoted: name another `train.backbone` in params.yaml."
        )
    return difference
