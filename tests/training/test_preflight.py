import json

import pytest
import safetensors.torch
import timm
import torch

from pipeline.dataset.model_summary import RECORD
from pipeline.errors import PestlineError
from training import preflight, train
from training.model.backbone import Backbone
from training.params import TrainParams
from training.registry.record import ModelRecord
from training.weights import load_model

OLD, NEW = "a" * 40, "b" * 40


@pytest.fixture
def publish(monkeypatch, tmp_path):
    """Puts a revision of test_resnet, as the newest, in a hub cache that is all there is."""
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    repository = tmp_path / "hub/models--timm--test_resnet.r160_in1k"

    def publish(revision):
        weights = timm.create_model("test_resnet").state_dict()
        for folder in ("refs", f"snapshots/{revision}"):
            (repository / folder).mkdir(parents=True, exist_ok=True)
        safetensors.torch.save_file(weights, repository / f"snapshots/{revision}/model.safetensors")
        (repository / "refs/main").write_text(revision)
        return weights

    return publish


def test_a_change_on_the_hub_changes_no_model_until_its_revision_is_named(trained, publish):
    workspace, weights = trained.workspace, publish(OLD)
    trained.set_params(train={"pretrained": True})
    first = preflight.pinned(workspace, TrainParams.load(workspace))
    record = json.loads((workspace.current / RECORD).read_bytes())
    (workspace.current / RECORD).write_text(json.dumps(record | {"params": first.model_dump()}))
    publish(NEW)

    train.run(workspace)

    assert ModelRecord.read(workspace.candidate).params["revision"] == OLD
    learnt = load_model(workspace.candidate).backbone.network.cpu().state_dict()
    assert all(torch.equal(values, weights[name]) for name, values in learnt.items())
    trained.set_params(train={"revision": NEW})
    assert preflight.pinned(workspace, TrainParams.load(workspace)).revision == NEW


def test_a_misspelt_backbone_stops_the_night_before_any_work(site):
    site.upload_insects("synthetic spotted beetle", range(2))
    site.set_params(train={"backbone": "resnet51"})

    assert "`train.backbone` cannot be 'resnet51'" in site.pestline("run", fails=True).stderr
    assert not list(site.workspace.store.glob("*.tar"))


def test_a_backbone_that_does_not_export_is_refused(site, monkeypatch):
    def branching(_, pixels):
        return pixels if pixels.sum() > 0 else -pixels

    monkeypatch.setattr(Backbone, "forward", branching)
    site.set_params(train={"size": 48})

    with pytest.raises(PestlineError, match="test_resnet cannot be exported"):
        preflight.check_backbone(site.workspace)


def test_the_data_set_does_not_wait_for_the_hub(site, publish, caplog):
    site.set_params(train={"pretrained": True})

    preflight.check_backbone(site.workspace)

    assert "cannot be fetched" in caplog.text
