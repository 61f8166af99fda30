import json
import subprocess
import sys

import pytest

from pipeline.dataset.decisions import record
from pipeline.dataset.manifest import MANIFEST
from pipeline.dataset.predictions import Predictions
from pipeline.formats import parquet
from pipeline.workspace.paths import Workspace
from quality.review.app.collecting import collect
from quality.review.nightly import refresh
from tests.quality.review.photos import decided, photo


@pytest.fixture
def workspace(tmp_path):
    workspace = Workspace(tmp_path)
    rows = [photo("a", None, "unlabelled"), photo("b", None, "unlabelled")]
    workspace.write(workspace.manifest, parquet.to_bytes(rows, MANIFEST))
    return workspace


def sizes(workspace):
    refresh(workspace)
    return json.loads(workspace.queue_sizes.read_bytes())


def test_the_sizes_follow_decisions_even_if_no_stage_ran(workspace):
    assert sizes(workspace)["queues"]["Unlabelled"] == 2
    workspace.write(workspace.predictions, Predictions.empty().to_bytes())
    record(workspace, [decided("a", "relabel", "moth")])
    assert sizes(workspace)["queues"]["Unlabelled"] == 1


@pytest.mark.parametrize("manifest", [None, b"damaged"])
def test_a_night_that_left_no_manifest_has_no_queues(tmp_path, manifest):
    workspace = Workspace(tmp_path)
    if manifest:
        workspace.write(workspace.manifest, manifest)
    assert sizes(workspace) == {"format": 1, "queues": {}, "label_noise": None}


def test_a_night_with_nothing_new_imports_nothing_heavy(workspace):
    refresh(workspace)
    night = f"""
import sys, pathlib
from quality.review.app.collecting import collect
from quality.review.nightly import Workspace, refresh
workspace = Workspace(pathlib.Path({str(workspace.root)!r}))
collect(workspace), refresh(workspace)
print(sorted({{"fiftyone", "pymongo", "cleanlab", "pandas"}} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", night], text=True) == "[]\n"


def test_a_night_goes_on_if_mongod_is_gone_after_a_review_was_killed(workspace, monkeypatch):
    mongo = pytest.importorskip("quality.review.app.mongo")
    workspace.write(workspace.review_marker, b"")
    workspace.write(workspace.review_database / "mongod.lock", b"1")
    monkeypatch.setattr(mongo.shutil, "which", lambda *_, **__: None)
    with pytest.raises(mongo.PestlineError, match="conda install -c conda-forge mongodb"):
        mongo.find_mongod()
    collect(workspace)
    assert sizes(workspace)["queues"]["Unlabelled"] == 2
