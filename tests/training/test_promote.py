import json
import shutil

import numpy as np
import pandas as pd
import pytest

from pestline.commands import model as commands
from pestline.night.runner import Runner
from pestline.night.stages import reproduce
from pipeline.dataset.manifest import manifest_hash
from pipeline.dataset.predictions import Predictions
from pipeline.dataset.promotion import HeadToHead, Promotion
from pipeline.errors import PestlineError
from pipeline.releases.changes import data_of
from pipeline.releases.lines import MODEL
from pipeline.releases.release import release_data, release_trained
from pipeline.workspace.outputs import OutputWriter, verify_output
from quality.gate import stage as validate
from testbed.site import BEETLE, HOPPER, MOTH, WEEVIL
from training import evaluate, promote, train
from training.field.classifier import FieldModel
from training.files import BEST, FIELD_MODEL
from training.params import TrainParams
from training.registry.best import BestAnswers
from training.registry.record import ModelRecord
from training.registry.rollback import roll_back
from training.scoring.compare import compare_models
from training.weights import load_model


def read(path):
    return json.loads(path.read_bytes())


def current_files(site):
    return {path.name: path.read_bytes() for path in site.workspace.current.iterdir()}


def night(site):
    """Every stage in this process, without DVC."""
    site.assemble()
    for stage in (validate, train, evaluate, promote):
        stage.run(site.workspace)
    return read(site.workspace.promotion)


def test_the_first_night_reports_scores_beside_the_baseline(first_night):
    workspace = first_night.workspace
    metrics, evaluation = read(workspace.metrics), read(workspace.evaluation)
    test = Predictions.read(workspace.predictions).rows.query("split == 'test'")

    assert metrics.keys() == {
        *("top1", "top5", "macro_f1", "macro_precision", "macro_recall"),
        *("baseline_top1", "ms_per_image", "sure_share"),
    }
    assert metrics["top1"] == pytest.approx((test.label == test.predicted).mean(), abs=1e-4)
    assert evaluation["candidate"]["by_source"]["uploads"]["photos"] == len(test)
    assert evaluation["baseline"]["by_class"].keys() == {BEETLE, HOPPER, MOTH}
    assert evaluation["unknown"]["waiting"]["photos"] == 4
    assert evaluation["current"] is None
    assert {path.stem for path in workspace.plots.iterdir()} == {
        "confusion",
        "classes",
        "calibration",
        "loss",
    }


def test_every_photo_that_a_curator_may_see_has_a_prediction(first_night):
    predictions = Predictions.read(first_night.workspace.predictions)
    rows = predictions.rows

    assert set(rows.id) == set(first_night.manifest().id)
    assert rows.label_confidence.notna().equals(rows.label.isin(predictions.classes))
    np.testing.assert_allclose(predictions.matrix("probabilities").sum(axis=1), 1, atol=0.01)
    np.testing.assert_allclose(
        np.linalg.norm(predictions.matrix("embedding"), axis=1), 1, atol=0.01
    )


def test_the_card_names_the_data_the_waiting_classes_and_the_licences(first_night):
    card = current_files(first_night)["README.md"].decode()

    for fact in ("data-v1", manifest_hash(first_night.workspace.manifest), WEEVIL, "not stated"):
        assert fact in card


def test_an_unlabelled_photo_trains_nothing_and_promotes_nothing(trained, monkeypatch):
    before = current_files(trained)
    monkeypatch.setattr("training.fitting.steps.fit_model", None)
    trained.upload_insects(MOTH, [200], folder="unlabelled")

    assert not night(trained)["promoted"]
    assert current_files(trained) == before
    assert Predictions.read(trained.workspace.predictions).rows.label.isna().sum() == 3


def test_a_refused_candidate_leaves_the_current_model_untouched(trained, monkeypatch):
    before = current_files(trained)
    monkeypatch.setattr(promote, "judge", lambda *_: Promotion(promoted=False, reason="Worse."))
    trained.set_params(train={"seed": 1})

    assert night(trained)["reason"].startswith("Worse.")
    assert current_files(trained) == before


def test_a_person_overrules_a_refusal_with_one_command(trained, monkeypatch):
    workspace, val = trained.workspace, trained.manifest().query("split == 'val'")
    assert "nothing to overrule" in trained.pestline("promote", fails=True).stderr
    trained.set_params(train={"seed": 1})
    trained.pestline("run", "--until", "evaluate")
    scores = {"candidate": 0.5, "current": 0.9, "low": -0.5, "high": -0.3}
    comparison = HeadToHead(photos=6, classes=3, collapsed={}, **scores)
    monkeypatch.setattr(
        promote,
        "judge",
        lambda *_: Promotion(promoted=False, reason="Worse.", comparison=comparison),
    )
    # In this process, where the candidate is known to lose.
    monkeypatch.setattr(Runner, "call", lambda _, work, *arguments: work(*arguments))
    monkeypatch.chdir(trained.root)
    reproduce(workspace, "promote", Runner())
    assert "run `pestline promote`" in read(workspace.promotion)["reason"]

    commands.promote()

    candidate = ModelRecord.read(workspace.candidate).id
    assert (ModelRecord.read(workspace.current).id, "model-v2" in trained.tags()) == (
        candidate,
        True,
    )
    best = BestAnswers.find(workspace.current / BEST)
    assert (best.model, len(best.answers)) == (candidate, len(val))
    assert "No, but model-v2 has replaced model-v1" in trained.pestline("status").stdout


def test_a_rollback_after_a_kill_before_the_tag_goes_to_the_last_release(trained, monkeypatch):
    monkeypatch.setattr(promote, "judge", lambda *_: Promotion(promoted=True, reason="Better."))
    trained.set_params(train={"seed": 1})
    night(trained)

    assert roll_back(trained.workspace, MODEL, None) == "model-v1"


def test_a_merged_class_is_compared_under_its_new_name(trained):
    trained.workspace.taxonomy.write_text(f"class,synonyms\nflier,{HOPPER};{MOTH}\n")
    report = night(trained)

    assert ModelRecord.read(trained.workspace.candidate).classes == ["flier", BEETLE]
    assert report["comparison"]["classes"] == 2
    assert read(trained.workspace.evaluation)["current"]["by_class"].keys() == {"flier", BEETLE}


def test_a_kill_between_any_two_files_leaves_a_usable_model(trained, monkeypatch):
    workspace = trained.workspace
    trained.set_params(train={"backbone": "test_vit", "size": 32})
    monkeypatch.setattr(promote, "judge", lambda *_: Promotion(promoted=True, reason="Better."))
    write = OutputWriter.write

    def checked_write(output, name, data):
        write(output, name, data)
        if output.folder == workspace.current:
            verify_output(workspace, workspace.current)
            assert (
                load_model(workspace.current).classes
                == FieldModel(workspace.current / FIELD_MODEL).classes
            )

    monkeypatch.setattr(OutputWriter, "write", checked_write)
    night(trained)

    record = ModelRecord.read(workspace.current)
    assert record.params["backbone"] == "test_vit"
    assert current_files(trained).keys() == record.files()


def test_a_candidate_is_not_promoted_on_another_models_scores(trained):
    trained.set_params(train={"seed": 1})
    train.run(trained.workspace)

    with pytest.raises(PestlineError, match="not been evaluated"):
        promote.run(trained.workspace)


def test_a_missing_current_model_is_not_taken_for_a_first_night(trained):
    shutil.rmtree(trained.workspace.current)

    with pytest.raises(PestlineError, match="dvc pull"):
        promote.run(trained.workspace)


@pytest.mark.parametrize(
    ("version", "cause"),
    [(None, "no earlier model"), ("7", "no release"), ("data-v1", "is no model")],
)
def test_a_rollback_to_nothing_changes_nothing(trained, version, cause):
    with pytest.raises(PestlineError, match=cause):
        roll_back(trained.workspace, MODEL, version)
    assert read(trained.workspace.rollback) == {"format": 1}


def test_a_rollback_works_after_a_failed_night_and_holds_until_lifted(trained, monkeypatch):
    workspace, first = trained.workspace, current_files(trained)
    trained.upload_insects(WEEVIL, range(4, 14))
    night(trained)
    trained.command("dvc", "commit", "--force")
    release_data(workspace)
    release_trained(workspace, MODEL)
    assert WEEVIL in ModelRecord.read(workspace.current).classes
    trained.set_params(dataset={"min_per_class": 50})
    with pytest.raises(PestlineError, match="gate"):
        night(trained)
    shutil.rmtree(workspace.candidate)

    trained.pestline("rollback")
    assert current_files(trained) == first
    assert "model-v3" in trained.tags()
    assert data_of(workspace, "model-v3")[0] == "data-v1"

    trained.set_params(dataset={"min_per_class": 12})
    assert "holds model-v1" in night(trained)["reason"]
    assert current_files(trained) == first

    trained.pestline("rollback", "--lift")
    monkeypatch.setattr(promote, "judge", lambda *_: Promotion(promoted=False, reason="Judged."))
    promote.run(workspace)
    assert read(workspace.promotion)["reason"].startswith("Judged.")


def test_compare_trains_peers_and_fpnt_without_each_part(trained):
    before = current_files(trained)
    shown = compare_models(trained.workspace, TrainParams.load(trained.workspace), ["test_vit"])
    table = pd.read_csv(trained.workspace.comparison / "table.csv", index_col="model")
    parameters = table.parameters

    assert "test_vit, linear" in shown
    assert (
        parameters["FPNT"]
        > parameters["FPNT without the gate"]
        > parameters["FPNT without soft-VLAD"]
    )
    assert table.top1["FPNT with anchors"] == read(trained.workspace.metrics)["top1"]
    assert (trained.workspace.comparison / "plot.png").exists()
    assert current_files(trained) == before
