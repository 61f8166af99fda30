import contextlib
import shutil
import threading
import time
from dataclasses import replace
from itertools import count, pairwise

import numpy as np
import pandas as pd
import psutil
import pytest
import torch

from benchmarks import gpu
from pipeline.errors import PestlineError
from quality import validate
from tests.site import BEETLE, HOPPER, MOTH
from training import extraction, features, fit, train
from training.backbone import Architecture, Backbone
from training.examples import StoredExamples
from training.inference import predict
from training.job import Checkpoint
from training.params import TrainParams
from training.photos import in_split, validated_photos
from training.record import HEAD, Record
from training.start import untrained
from training.trainer import Trainer
from training.weights import load_model

SMALL_PAPER = {"preset": "paper", "backbone": "test_efficientnet", "size": 32, "batch_size": 11}
SMALL_ACCURATE = {"preset": "accurate", "backbone": "test_vit", "size": 64, "train_scale": 0.5}


def trained_head(site):
    train.run(site.workspace)
    return (site.workspace.candidate / HEAD).read_bytes()


def forget_work(site):
    shutil.rmtree(site.workspace.checkpoints)
    shutil.rmtree(site.workspace.cache)


def backbone_of(site):
    return Backbone(Architecture.of(TrainParams.load(site.workspace)))


@pytest.fixture
def no_gpu(monkeypatch):
    """For this process and those that it starts."""
    torch.cuda.is_available()  # Or CUDA would start with none, and stay so for later tests.
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)


@pytest.fixture
def extracted(monkeypatch):
    """The number of photos in each job of the feature cache."""
    counts, extract = [], extraction.extract

    def counting(backbone, photos):
        counts.append(len(photos))
        return extract(backbone, photos)

    monkeypatch.setattr(extraction, "extract", counting)
    return counts


def test_any_key_overrides_its_preset():
    params = TrainParams.parse({"preset": "paper", "size": 224})

    assert (params.size, params.activation, params.epochs) == (224, "mish", 140)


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
        Backbone(Architecture.of(TrainParams.parse(values)))


def test_weights_that_cannot_be_fetched_are_an_error(monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))

    with pytest.raises(PestlineError, match="weights of test_resnet cannot be fetched"):
        Backbone(Architecture("test_resnet", 64, None, pretrained=True))


@pytest.mark.parametrize("name", ["test_vit", "test_convnext", "test_byobnet", "densenet121"])
def test_timms_families_serve_as_backbones(name):
    backbone = Backbone(Architecture(name, 96, None, pretrained=False))

    assert backbone.coarse(backbone(torch.zeros(2, 3, 96, 96))).shape == (2, *backbone.coarse_shape)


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
    monkeypatch.setattr(fit, "_SECONDS_BETWEEN_CHECKPOINTS", 0)
    epochs, run_epoch = [], Trainer.run_epoch

    def killed_once(trainer, epoch):
        epochs.append(epoch)
        loss = run_epoch(trainer, epoch)
        if epochs == [1, 2]:
            raise KeyboardInterrupt
        return loss

    monkeypatch.setattr(Trainer, "run_epoch", killed_once)
    history = Record.read(trained.workspace.candidate).history
    with pytest.raises(KeyboardInterrupt):
        train.run(trained.workspace)

    assert trained_head(trained) == whole
    assert Record.read(trained.workspace.candidate).history == history
    assert epochs == [1, 2, 2, 3]
    curve = pd.read_table(trained.workspace.candidate / "curves/plots/metrics/val_loss.tsv")
    assert curve.step.tolist() == [0, 1, 2, 3]


def test_quick_epochs_do_not_each_wait_for_a_checkpoint(trained, monkeypatch):
    trained.set_params(train={"epochs": 4})
    saved, save = [], Checkpoint.save

    def counting(state, job):
        saved.append(len(state.history))
        save(state, job)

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

    monkeypatch.setattr("training.trainer._worth_compiling", lambda *_: True)
    monkeypatch.setattr(torch, "compile", watched)
    train.run(trained.workspace)
    photos, steps = Record.read(trained.workspace.candidate).train_photos, len(sizes) // 2

    assert photos % steps
    assert set(sizes) == {photos // steps}


def test_a_full_gpu_is_named_with_its_remedy(trained, monkeypatch):
    def full(*_):
        raise torch.OutOfMemoryError

    trained.set_params(train=SMALL_PAPER)
    monkeypatch.setattr("training.examples.augment", full)

    with pytest.raises(PestlineError, match=r"train\.batch_size"):
        train.run(trained.workspace)


def test_a_transformer_learns_from_smaller_crops_and_least_in_its_first_block(first_night):
    params = TrainParams.parse(SMALL_ACCURATE | {"pretrained": False, "layer_decay": 0.5})
    photos = in_split(validated_photos(first_night.workspace), "train")
    model = untrained(params, photos)
    examples = StoredExamples(model, photos)
    groups = Trainer(model, examples, photos).optimiser.param_groups
    peaks = {weights: group["peak"] for group in groups for weights in group["params"]}
    rates = [peaks[block.attn.qkv.weight] for block in model.backbone.network.blocks]

    assert examples.inputs(np.arange(2), np.random.default_rng(0)).shape == (2, 3, 32, 32)
    assert [rate / later for rate, later in pairwise(rates)] == [0.5] * (len(rates) - 1)
    assert peaks[model.head.linear[0].weight] == params.learning_rate


def test_ways_of_training_leave_a_backbones_cached_features_valid():
    plain = Architecture("test_vit", 64, None, pretrained=False)
    varied = replace(plain, train_scale=0.5, drop_path=0.2)

    assert Backbone(varied).fingerprint() == Backbone(plain).fingerprint()


def test_the_last_epoch_can_be_kept_in_place_of_the_best(trained, monkeypatch):
    losses = count()  # The start is the best.
    monkeypatch.setattr(fit, "calibrated_loss", lambda *_: next(losses))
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
    losses = [epoch["val_loss"] for epoch in Record.read(trained.workspace.candidate).history]

    assert len(losses) < 50
    assert losses.index(min(losses)) == len(losses) - 3


@pytest.mark.usefixtures("no_gpu")  # A machine may have only one.
def test_two_processes_train_one_model_and_listen_only_on_loopback(trained):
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

    record = Record.read(trained.workspace.candidate)
    assert (record.params["processes"], len(record.history)) == (2, 3)
    assert ranks >= {"0", "1"}
    assert addresses
    assert addresses <= {"127.0.0.1", "::1"}


def test_only_new_photos_go_through_the_backbone(trained, extracted):
    trained.upload_insects(BEETLE, [500, 501])
    trained.assemble()
    validate.run(trained.workspace)
    features.cached_features(
        trained.workspace, backbone_of(trained), validated_photos(trained.workspace)
    )

    assert extracted == [2]


def test_a_damaged_cache_is_made_again(trained, extracted):
    arguments = trained.workspace, backbone_of(trained), validated_photos(trained.workspace)
    before = features.cached_features(*arguments)
    for path in trained.workspace.cache.rglob("*.npz"):
        path.write_bytes(path.read_bytes()[:-100])

    torch.testing.assert_close(features.cached_features(*arguments), before, rtol=0.05, atol=0.05)
    assert extracted == [len(before)]


def test_dask_workers_extract_the_same_features(trained, monkeypatch):
    from distributed import LocalCluster

    monkeypatch.setattr(extraction, "_JOB", 16)
    arguments = trained.workspace, backbone_of(trained), validated_photos(trained.workspace)
    local = features.cached_features(*arguments)
    forget_work(trained)
    monkeypatch.setattr(extraction, "extract", None)  # This process cannot do the work.
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster:
        trained.set_params(workers={"dask_scheduler": cluster.scheduler_address})
        remote = features.cached_features(*arguments)

    torch.testing.assert_close(remote, local, rtol=0.05, atol=0.05)


def test_one_class_is_too_few_to_train_on(site):
    site.upload_insects(BEETLE, range(12))
    site.assemble()
    validate.run(site.workspace)

    with pytest.raises(PestlineError, match="needs two classes"):
        train.run(site.workspace)


def test_the_gpu_benchmarks_run_on_a_cpu_at_a_small_size(trained):
    tiny = {"pretrained": False, "epochs": 1, "size": 32}
    paper = TrainParams.parse(tiny | {"preset": "paper", "batch_size": 2})
    accurate = TrainParams.parse(tiny | {"preset": "accurate", "backbone": "test_vit"})

    assert gpu.speed(trained.workspace, paper, steps=1).pestline.endswith("photos/s")
    assert (
        "%" in gpu.accuracy(trained.workspace, accurate, TrainParams.load(trained.workspace)).peer
    )
