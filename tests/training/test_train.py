import contextlib
import shutil
import threading
import time
from itertools import count, pairwise

import numpy as np
import pandas as pd
import psutil
import pytest
import torch

from pipeline.errors import PestlineError
from quality.gate import stage as validate
from testbed.site import BEETLE, HOPPER, MOTH
from training import train
from training.data.examples import StoredExamples
from training.data.photos import in_split, validated_photos
from training.files import HEAD
from training.fitting import epochs
from training.fitting.checkpoint import Checkpoint
from training.fitting.gradients import GradientSteps
from training.fitting.initialise import untrained
from training.params import TrainParams
from training.registry.record import ModelRecord
from training.scoring.inference import predict
from training.weights import load_model

SMALL_PAPER = {"preset": "paper", "backbone": "test_efficientnet", "size": 32, "batch_size": 11}
SMALL_ACCURATE = {"preset": "accurate", "backbone": "test_vit", "size": 64, "train_scale": 0.5}


def trained_head(site):
    train.run(site.workspace)
    return (site.workspace.candidate / HEAD).read_bytes()


def forget_work(site):
    shutil.rmtree(site.workspace.checkpoints)
    shutil.rmtree(site.workspace.cache)


@pytest.fixture
def no_gpu(monkeypatch):
    """For this process and those that it starts."""
    torch.cuda.is_available()  # Or CUDA would start with none, and stay so for later tests.
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)


def test_any_key_overrides_its_preset():
    params = TrainParams.parse({"preset": "paper", "size": 224})

    assert (params.size, params.activation, params.epochs) == (224, "mish", 140)


def test_a_real_backbone_learns_the_insects_and_knows_noise_for_unknown(trained):
    backbone = "mobilenetv3_large_100.ra_in1k"
    trained.set_params(train={"backbone": backbone, "pretrained": True, "size": 128})
    train.run(trained.workspace)
    model = load_model(trained.workspace.candidate)
    test = in_split(validated_photos(trained.workspace), "test")
    named = predict(trained.workspace, model, test).probabilities.argmax(1)
    noise = torch.rand(4, 3, 128, 128, generator=torch.Generator().manual_seed(0)) * 255

    assert model.classes == sorted([BEETLE, HOPPER, MOTH])
    assert (pd.Index(model.classes)[named.numpy()] == test.label).mean() > 0.75
    assert model.answer(noise.to(model.backbone.device)).unknown.all()


def test_training_never_reads_a_test_photo(trained):
    forget_work(trained)
    for place in in_split(validated_photos(trained.workspace), "test").place:
        with place.shard.open("r+b") as shard:
            shard.seek(place.offset)
            shard.write(b"damaged")

    assert trained_head(trained)


@pytest.mark.parametrize(
    "params", [{}, SMALL_PAPER, SMALL_ACCURATE], ids=["frozen", "paper", "accurate"]
)
@pytest.mark.usefixtures("no_gpu")  # A GPU adds up in an order that varies.
def test_a_killed_training_resumes_and_reaches_the_same_model(trained, monkeypatch, params):
    trained.set_params(train=params | {"epochs": 3})
    forget_work(trained)
    whole = trained_head(trained)
    forget_work(trained)
    monkeypatch.setattr(epochs, "_SECONDS_BETWEEN_CHECKPOINTS", 0)
    begun, run_epoch = [], GradientSteps.run_epoch

    def killed_once(steps, epoch):
        begun.append(epoch)
        loss = run_epoch(steps, epoch)
        if begun == [1, 2]:
            raise KeyboardInterrupt
        return loss

    monkeypatch.setattr(GradientSteps, "run_epoch", killed_once)
    history = ModelRecord.read(trained.workspace.candidate).history
    with pytest.raises(KeyboardInterrupt):
        train.run(trained.workspace)

    assert trained_head(trained) == whole
    assert ModelRecord.read(trained.workspace.candidate).history == history
    assert begun == [1, 2, 2, 3]
    curve = pd.read_table(trained.workspace.candidate / "curves/plots/metrics/val_loss.tsv")
    assert curve.step.tolist() == [0, 1, 2, 3]


def test_quick_epochs_do_not_each_wait_for_a_checkpoint(trained, monkeypatch):
    trained.set_params(train={"epochs": 4})
    saved, save = [], Checkpoint.save

    def counting(state, fitting):
        saved.append(len(state.history))
        save(state, fitting)

    monkeypatch.setattr(Checkpoint, "save", counting)
    train.run(trained.workspace)

    assert saved == [0, 5]


def test_a_compiled_network_gets_batches_of_one_size(trained, monkeypatch):
    trained.set_params(train=SMALL_PAPER | {"batch_size": 7})
    sizes = []

    def watched(network, **_):
        compiled = torch.nn.Sequential(network)
        compiled.register_forward_pre_hook(lambda _, inputs: sizes.append(len(inputs[0])))
        return compiled

    monkeypatch.setattr("training.fitting.gradients._worth_compiling", lambda *_: True)
    monkeypatch.setattr(torch, "compile", watched)
    train.run(trained.workspace)
    photos, steps = ModelRecord.read(trained.workspace.candidate).train_photos, len(sizes) // 2

    assert photos % steps
    assert set(sizes) == {photos // steps}


def test_a_full_gpu_is_named_with_its_remedy(trained, monkeypatch):
    def full(*_):
        raise torch.OutOfMemoryError

    trained.set_params(train=SMALL_PAPER)
    monkeypatch.setattr("training.data.examples.augment", full)

    with pytest.raises(PestlineError, match=r"train\.batch_size"):
        train.run(trained.workspace)


def test_a_transformer_learns_from_smaller_crops_and_least_in_its_first_block(first_night):
    params = TrainParams.parse(SMALL_ACCURATE | {"pretrained": False, "layer_decay": 0.5})
    photos = in_split(validated_photos(first_night.workspace), "train")
    model = untrained(params, photos)
    examples = StoredExamples(model, photos)
    groups = GradientSteps(params, model, examples, photos).optimiser.param_groups
    peaks = {weights: group["peak"] for group in groups for weights in group["params"]}
    rates = [peaks[block.attn.qkv.weight] for block in model.backbone.network.blocks]

    assert examples.inputs(np.arange(2), (), np.random.default_rng(0)).shape == (2, 3, 32, 32)
    assert [rate / later for rate, later in pairwise(rates)] == [0.5] * (len(rates) - 1)
    assert peaks[model.head.linear[0].weight] == params.learning_rate


def test_the_last_epoch_can_be_kept_in_place_of_the_best(trained, monkeypatch):
    losses = count()  # The start is the best.
    monkeypatch.setattr(epochs, "calibrated_loss", lambda *_: next(losses))
    forget_work(trained)
    learnt = {}
    for keep in ("best", "last"):
        trained.set_params(train={"keep": keep})
        train.run(trained.workspace)
        learnt[keep] = load_model(trained.workspace.candidate).head.experts[0].log_variances.any()

    assert learnt == {"best": False, "last": True}


def test_training_stops_when_validation_stops_improving(trained):
    trained.set_params(train={"epochs": 50, "patience": 2})
    train.run(trained.workspace)
    losses = [epoch["val_loss"] for epoch in ModelRecord.read(trained.workspace.candidate).history]

    assert len(losses) < 50
    assert losses.index(min(losses)) == len(losses) - 3


@pytest.mark.usefixtures("no_gpu")  # A machine may have only one.
def test_two_processes_train_one_model_and_listen_only_on_loopback(trained, monkeypatch):
    (trained.root / "training.py").write_text("raise SystemExit('a script of the user')")
    monkeypatch.chdir(trained.root)
    trained.set_params(train=SMALL_PAPER | {"processes": 2})
    before, ranks, addresses = set(psutil.Process().children(recursive=True)), set(), set()
    training = threading.Thread(target=train.run, args=(trained.workspace,))
    training.start()
    while training.is_alive():
        for child in set(psutil.Process().children(recursive=True)) - before:
            with contextlib.suppress(psutil.Error):
                ranks.add(child.environ().get("RANK"))
                addresses |= {connection.laddr.ip for connection in child.net_connections()}
        time.sleep(0.1)

    record = ModelRecord.read(trained.workspace.candidate)
    assert (record.params["processes"], len(record.history)) == (2, 3)
    assert ranks >= {"0", "1"}
    assert addresses
    assert addresses <= {"127.0.0.1", "::1"}


def test_one_class_is_too_few_to_train_on(site):
    site.upload_insects(BEETLE, range(12))
    site.assemble()
    validate.run(site.workspace)

    with pytest.raises(PestlineError, match="needs two classes"):
        train.run(site.workspace)
