from dataclasses import replace

import pandas as pd
import pytest
import torch

from pipeline.errors import PestlineError
from training.fitting.gradients import _optimiser
from training.fitting.initialise import untrained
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


def test_weights_are_fetched_with_the_endless_timeout_of_a_mirror(monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_ETAG_TIMEOUT", 1_500_000_000)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))

    Backbone(Architecture("resnet18.tv_in1k", 64, None, pretrained=True))

    assert len(list(tmp_path.rglob("model.safetensors"))) == 1


@pytest.mark.parametrize("name", ["test_vit", "test_convnext", "test_byobnet", "densenet121"])
def test_timms_families_serve_as_backbones(name):
    backbone = Backbone(Architecture(name, 96, None, pretrained=False))

    assert backbone.coarse(backbone(torch.zeros(2, 3, 96, 96))).shape == (2, *backbone.coarse_shape)


def test_ways_of_training_leave_a_backbones_cached_features_valid():
    plain = Architecture("test_vit", 64, None, pretrained=False)
    varied = replace(plain, train_scale=0.5, drop_path=0.2)

    assert Backbone(varied).fingerprint() == Backbone(plain).fingerprint()


@pytest.mark.parametrize("name", ["test_vit", "eva02_tiny_patch14_224", "test_resnet"])
def test_every_family_heeds_the_ways_of_training(name):
    ways = {"fine_tune": True, "train_scale": 0.5, "drop_path": 0.5, "layer_decay": 0.5}
    params = TrainParams(backbone=name, pretrained=False, size=448, **ways)
    model = untrained(params, pd.DataFrame({"label": ["a", "b"]})).cpu()
    backbone, rates = model.backbone, _optimiser(model, params).param_groups

    assert backbone.train_size == 224
    assert backbone(torch.zeros(1, 3, 224, 224)).shape[2] == sum(backbone.channels)
    assert max(getattr(layer, "drop_prob", 0) for layer in backbone.modules()) > 0.2
    assert min(group["peak"] for group in rates) < params.backbone_learning_rate / 4


@pytest.mark.parametrize(
    ("name", "way"), [("densenet121", "drop_path"), ("mixer_s32_224", "train_scale")]
)
def test_a_way_of_training_that_a_network_would_ignore_is_refused(name, way):
    with pytest.raises(PestlineError, match=f"cannot train with `train.{way}`"):
        Backbone(Architecture(name, 224, None, pretrained=False, **{way: 0.5}))
