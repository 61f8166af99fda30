"""What is settled about the backbone before any work: its weights' revision, and that it works."""

import hashlib
from importlib.metadata import version
from pathlib import Path

from pipeline.errors import PassingError
from pipeline.progress import log
from pipeline.workspace.paths import Workspace
from training.params import TrainParams
from training.registry.record import ModelRecord

_OF_THE_BACKBONE = {
    *("backbone", "pretrained", "revision", "activation", "size"),
    *("fine_tune", "train_scale", "drop_path"),
}


def pinned(workspace: Workspace, params: TrainParams) -> TrainParams:
    """With a revision: that of params.yaml, or else the one that the current model started from."""
    from training.model.pretrained import first_revision

    if params.revision or not params.pretrained:
        return params
    current = ModelRecord.in_folder(workspace.current)
    before = current.params if current and current.params["backbone"] == params.backbone else {}
    return params.but(revision=before.get("revision") or first_revision(params.backbone))


def check_backbone(workspace: Workspace) -> None:
    """That it exists, heeds its parameters and exports. Each backbone is checked only once."""
    if (mark := check_mark(workspace)).exists():
        return
    try:
        _trace(workspace, pinned(workspace, TrainParams.load(workspace)))
    except PassingError as error:  # The data set need not wait for the hub.
        log.warning("Could not check the backbone: %s", error)
    else:
        workspace.write(mark, b"")


def check_mark(workspace: Workspace) -> Path:
    """The file that says that the backbone of params.yaml has passed."""
    params = TrainParams.load(workspace).model_dump_json(include=_OF_THE_BACKBONE)
    inputs = params + version("timm") + version("torch")
    return workspace.checked_backbones / hashlib.sha256(inputs.encode()).hexdigest()[:16]


def _trace(workspace: Workspace, params: TrainParams) -> None:
    from training.data.graphs import graphs_of
    from training.model.backbone import Architecture, Backbone

    backbone = Backbone(Architecture.to_train(params.design))
    with graphs_of(workspace, backbone, params.fine_tune) as graphs:
        graphs.trace()
