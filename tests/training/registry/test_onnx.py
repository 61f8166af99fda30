from collections import Counter

import onnx
import pytest
import torch

from testbed.site import CHECKOUT
from training import evaluate, promote, train
from training.data.graphs import Graphs
from training.data.photos import validated_photos
from training.field.classifier import FieldModel
from training.field.onnx_file import OnnxFile
from training.files import FIELD_MODEL, HEAD
from training.model.backbone import Architecture, Backbone
from training.registry.record import ModelRecord


def contents(folder):
    return {path.read_bytes() for path in folder.iterdir()}


def test_both_precisions_are_exported_and_agree(first_night):
    folder = first_night.workspace.current
    (path,) = folder.glob("model-*.onnx")
    own, other = OnnxFile.at(folder / FIELD_MODEL), OnnxFile.at(path)
    places = validated_photos(first_night.workspace).place[:8]

    is_int8 = ModelRecord.read(folder).export.precision == "int8"
    assert (len(own.in_one_piece()) < len(other.in_one_piece())) == is_int8
    assert FieldModel(own).run_stored(places)[0] == pytest.approx(
        FieldModel(other).run_stored(places)[0], abs=0.2
    )
    assert str(CHECKOUT).encode() not in own.data


def test_a_new_model_on_a_frozen_backbone_stores_little_but_its_head(trained):
    workspace, before = trained.workspace, contents(trained.workspace.current)
    trained.set_params(train={"seed": 1})
    for stage in (train, evaluate, promote):
        stage.run(workspace)

    new = contents(workspace.current) - before
    head = (workspace.current / HEAD).read_bytes()
    assert head in new
    assert sum(map(len, new)) < len(head) + 300_000


def test_int8_spares_a_layer_with_huge_inputs(first_night, site, tmp_path):
    backbone = Backbone(Architecture("test_vit", 320, None, pretrained=False))
    mlp = backbone.network.blocks[0].mlp
    spike = torch.zeros(401, mlp.fc1.out_features)
    spike[0, 0] = 1e4  # In one channel of one token, as in DINOv2-B.
    mlp.fc1.register_forward_hook(lambda layer, inputs, outputs: outputs + spike)

    Graphs(site.workspace, backbone, tmp_path).quantise(validated_photos(first_night.workspace))

    layers = Counter(node.op_type for node in onnx.load(tmp_path / "int8.onnx").graph.node)
    assert layers["MatMulInteger"] == 4 * len(backbone.network.blocks) - 1
