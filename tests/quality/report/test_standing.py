"""What `status` and the report say of a night and of its retraining, step by step as in Airflow."""

import json

import pytest

from pestline.night.steps import scheduled_step
from pestline.status import describe, read_status
from pipeline.dataset.promotion import HeadToHead, Promotion
from pipeline.errors import PestlineError
from pipeline.releases.git import tag
from pipeline.releases.history import latest
from pipeline.releases.lines import MODEL
from pipeline.workspace.lock import end_reservation, hold
from pipeline.workspace.runs import Run
from testbed.site import BEETLE


def night(site):
    """Returns the release that it has retrained on, if any."""
    site.pestline("run", "--until", "validate")
    due = scheduled_step(site.workspace, "release-data", "night", None)
    end_reservation(site.workspace)
    return due


def retraining(site, *steps):
    try:
        for step in steps:
            scheduled_step(site.workspace, step, "retraining", "newest")
    finally:
        if steps[-1] != "ask":
            scheduled_step(site.workspace, "finish", "retraining", None)


def said(site):
    return describe(read_status(site.workspace)), site.workspace.latest_report.read_text()


def test_a_running_night_is_neither_failed_nor_over_and_a_dead_one_has_failed(site):
    def last_run():
        return json.loads(site.pestline("status", "--json").stdout)["last_run"]

    with hold(site.workspace), Run().step(site.workspace, "ingest"):
        running, record = last_run(), site.workspace.run_record.read_bytes()
    assert (running["state"], running["steps"]["ingest"]["error"]) == ("running", None)

    with hold(site.workspace, owner="a DAG run"):
        pass
    assert last_run()["state"] == "running"  # Between two tasks.
    end_reservation(site.workspace)
    assert "failed. It stopped between two steps" in describe(read_status(site.workspace))
    site.workspace.run_record.write_bytes(record)
    assert "failed. `ingest` has not finished" in describe(read_status(site.workspace))


def test_a_failed_retraining_is_named_and_tried_again_until_someone_has_answered(trained):
    trained.upload_insects(BEETLE, [30])
    assert night(trained) == "data-v2"
    trained.edit(trained.workspace.params, "test_resnet", "no_such_network")
    with pytest.raises(PestlineError, match="no_such_network"):
        retraining(trained, "train")

    assert night(trained) == "data-v2"
    for text in said(trained):
        assert "The model is behind the data, as no retraining on data-v2 has finished" in text
        assert "no_such_network" in text
        assert "Not known yet for data-v2: model-v1 is still current." in text

    trained.edit(trained.workspace.params, "no_such_network", "test_resnet")
    retraining(trained, "train", "evaluate", "ask")
    assert night(trained) is None
    assert all("data-v2 has waited for approval" in text for text in said(trained))
    scheduled_step(trained.workspace, "finish", "retraining", None)
    assert all("data-v2 was not approved" in text for text in said(trained))

    retraining(trained, *MODEL.steps)
    assert night(trained) is None
    assert not any("behind" in text or "approv" in text for text in said(trained))


def test_a_retraining_does_not_hide_a_failed_gate_and_a_good_night_mends_the_data_docs(trained):
    index = trained.workspace.data_docs / "index.html"
    trained.set_params(dataset={"min_per_class": 50})
    trained.pestline("run", fails=True)
    retraining(trained, "train")
    for text in said(trained):
        assert ("The gate failed" in text, "The gate passed" in text) == (True, False)
    assert ">failed<" in index.read_text()

    trained.set_params(dataset={"min_per_class": 12})
    trained.pestline("run", "--until", "validate")
    assert ">failed<" not in index.read_text()


@pytest.mark.parametrize(
    ("promoted", "low", "answer"),
    [
        (True, 0.01, "Yes: model-v2 is better than model-v1, with top-1 65.0% against 60.0%"),
        (True, -0.01, "Not clearly: model-v2 has replaced model-v1"),
        (False, -0.2, "No, so model-v2 stays. Because."),
    ],
)
def test_whether_the_model_is_better_is_answered_with_its_tags(trained, promoted, low, answer):
    second = latest(trained.workspace, "model").model_copy(update={"tag": "model-v2"})
    tag(trained.workspace, second.tag, f"Again\n\n{second.model_dump_json()}")
    comparison = HeadToHead(
        photos=200, classes=3, candidate=0.65, current=0.6, low=low, high=0.1, collapsed={}
    )
    promotion = Promotion(promoted=promoted, reason="Because.", comparison=comparison)
    trained.workspace.promotion.write_bytes(promotion.to_bytes())
    assert read_status(trained.workspace)["is_better"]["model"].startswith(answer)
