import json

from testbed.site import BEETLE
from training.registry.record import ModelRecord

IN_USE = ("data/store", "models/current")


def test_experiments_change_nothing_in_use_and_the_next_night_goes_on(trained):
    workspace, before = trained.workspace, trained.files(*IN_USE)
    first = json.loads(workspace.metrics.read_bytes())
    trained.upload_insects(BEETLE, [700])

    trained.command("dvc", "exp", "run", "--temp", "--name", "apart", "-S", "train.epochs=1")
    trained.command("dvc", "exp", "run", "--name", "vit", "-S", "train.backbone=test_vit")

    assert trained.files(*IN_USE) == before
    assert trained.tags() == ["data-v1", "model-v1"]
    assert ModelRecord.read(workspace.candidate).params["backbone"] == "test_vit"
    assert json.loads(workspace.metrics.read_bytes())["current_top1"] == first["top1"]
    shown = trained.command("dvc", "exp", "show", "--csv").stdout
    assert "apart" in shown
    assert "test_vit" in shown
    assert "experiment" in trained.pestline("status").stdout

    trained.pestline("run", "--until", "promote")
    assert "data-v2" in trained.tags()
    assert json.loads(workspace.promotion.read_bytes())["comparison"]


def test_an_experiment_cannot_change_the_data_set(trained):
    words = "dvc", "exp", "run", "--temp", "-S", "dataset.min_per_class=4"

    assert "cannot change `dataset`" in trained.command(*words, fails=True).stderr
