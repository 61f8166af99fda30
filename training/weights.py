"""A model as two safetensors files.

The head's file also holds the classes and the design, and names the backbone's file by its
content. So replacing that one file replaces the model, and DVC stores a frozen backbone once.
"""

import json
from pathlib import Path

import safetensors.torch
import torch

from training.files import HEAD, backbone_file, check_model_format
from training.model.backbone import Architecture, Backbone
from training.model.design import Design
from training.model.fpnt import Fpnt
from training.model.hardware import device


def to_files(model: Fpnt) -> dict[str, bytes]:
    fingerprint = model.backbone.fingerprint()
    about = {
        "format": 3,
        "classes": model.classes,
        "params": model.design.model_dump(),
        "backbone": fingerprint,
    }
    head = {name: value.contiguous() for name, value in model.head.state_dict().items()}
    return {
        backbone_file(fingerprint): model.backbone.to_bytes(),
        HEAD: safetensors.torch.save(head, {"pestline": json.dumps(about)}),
    }


def load_model(folder: Path) -> Fpnt:
    """Needs no download."""
    with safetensors.safe_open(folder / HEAD, "pt") as file:
        about = json.loads(file.metadata()["pestline"])
    check_model_format(about, folder / HEAD)
    design = Design(**about["params"])
    backbone = Backbone(Architecture.of(design), fetch=False)
    fingerprint = about["backbone"]
    backbone.load(safetensors.torch.load_file(folder / backbone_file(fingerprint)), fingerprint)
    head = safetensors.torch.load_file(folder / HEAD)
    model = Fpnt(design, about["classes"], backbone, anchors=len(head["anchors.points"]))
    if about["format"] == 1:  # Its test for unknown is in its ONNX files alone.
        head |= {
            "anchors.lengths": model.head.anchors.lengths,
            "least_familiarity": torch.tensor(-1),
        }
    if about["format"] < 3:
        head["sure_from"] = model.head.sure_from
    model.head.load_state_dict(head)
    return model.to(device())
