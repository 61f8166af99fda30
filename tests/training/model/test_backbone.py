from dataclasses import replace

import pytest
import torch

from pipeline.errors import PestlineError
from training.model.backbone import Architecture, Backbone
from training.params import TrainParams


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"preset": "best"}, "train.preset"),
        ({"epoch": 3}, "train.epoch"),
        ({"gate_weight": 0.6}, "train.gate_weight"),
        ({"augment": ["crop"]}, "train.augment"),
        ({"backbone": "resnet51"}, "train.backbone"),
        ({"backbone": "test_resnet.nothing"}, "train.backbone"),
        ({"backbone": "test_resnet", "pretrained": False, "activation": "x"}, "train.activation"),
    ],
)
def test_a_bad_parameter_is_named(values, named):
    with pytest.raises(PestlineError, match=named):
        Backbone(Architecture.of(TrainParams.parse(values).design))


def test_weights_that_cannot_be_fetched_are_an_error(monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))

    with pytest.raises(PestlineError, match="weights of test_resnet cannot be fetched"):
        Backbone(Architecture("test_resnet", 64, None, pretrained=True))


@pytest.mark.parametrize("name", ["test_vit", "test_convnext", "test_byobnet", "densenet121"])
def test_timms_families_serve_as_backbones(name):
    backbone = Backbone(Architecture(name, 96, None, pretrained=False))

    assert backbone.coarse(backbone(torch.zeros(2, 3, 96, 96))).shape == (2, *backbone.coarse_shape)


def test_ways_of_training_leave_a_backbones_cached_features_valid():
    plain = Architecture("test_vit", 64, None, pretrained=False)
    varied = replace(plain, train_scale=0.5, drop_path=0.2)

    assert Backbone(varied).fingerprint() == Backbone(plain).fingerprint()
