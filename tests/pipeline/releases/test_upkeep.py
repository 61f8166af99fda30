"""The remote alone is enough, and says who may release. Pruning and losses."""

import json
import re
import shutil

import pytest

from pipeline.dataset.decisions import Action, Decision, record
from pipeline.errors import PestlineError
from pipeline.releases import dvc, release
from pipeline.releases.create import create_workspace
from pipeline.releases.history import find_release
from pipeline.releases.losses import lost_releases
from pipeline.releases.restore import restore
from testbed.site import BEETLE, MOTH, Site, insect


@pytest.fixture
def kept(trained, tmp_path):
    """With a remote that was added later, as many are."""
    dvc.add_remote(trained.workspace, str(tmp_path / "remote"))
    assert release.keep(trained.workspace) == []
    return trained


def test_a_restore_brings_back_a_failed_nights_work_and_goes_on_after_a_stop(
    kept, tmp_path, monkeypatch
):
    photo = kept.manifest().id.iloc[0]
    record(kept.workspace, [Decision(id=photo, action=Action.REJECT, who="someone")])
    kept.upload_insects(BEETLE, [700])
    kept.set_params(dataset={"min_per_class": 21})
    assert "The gate failed" in kept.pestline("run", "--until", "validate", fails=True).stderr
    moved = str(shutil.move(tmp_path / "remote", tmp_path / "moved"))
    with monkeypatch.context() as patch:
        patch.setattr(dvc, "pull", None)
        with pytest.raises(TypeError):
            restore(moved, tmp_path / "new")
    new = Site(tmp_path / "new")
    assert "`pestline restore` again" in new.pestline("run", fails=True).stderr

    said = Site(tmp_path).pestline("restore", "moved", "new").stdout

    assert "with 2 releases" in said
    assert "was the folder uploads, which is not here" in said
    folders = "data/store", "data/sightings", "models", "curation"
    assert new.files(*folders) == kept.files(*folders)
    shutil.copytree(kept.uploads, new.uploads)
    new.set_params(dataset={"min_per_class": 12})
    assert "Released data-v2" in new.pestline("run", "--until", "validate").stdout
    assert Site(restore(moved, new.root).root).tags() == ["data-v1", "data-v2", "model-v1"]
    for uri, folder, cause in [(moved, "trained", "not empty"), ("none", "other", "no workspace")]:
        with pytest.raises(PestlineError, match=cause):
            restore(str(tmp_path / uri), tmp_path / folder)
    assert not any((tmp_path / "other").iterdir())


def test_only_a_checkout_that_has_all_the_remote_has_may_release(kept, tmp_path):
    second = kept.clone(tmp_path / "second")
    origin = f"file://{kept.root}"
    for name, option, cause in [("a", "--no-tags", "lacks the tag"), ("b", "--depth=1", "shallow")]:
        kept.command("git", "clone", "--quiet", option, origin, tmp_path / name)
        clone = Site(tmp_path / name)
        with pytest.raises(PestlineError, match=cause) as refusal:
            release.check_up_to_date(clone.workspace)
        clone.command("sh", "-c", re.findall("`(.*?)`", str(refusal.value))[0])
        release.check_up_to_date(clone.workspace)
    kept.workspace.taxonomy.write_text(f"class\n{MOTH}\n")
    release.keep(kept.workspace)

    with pytest.raises(PestlineError, match=f"lacks.*pestline restore {tmp_path}/remote DIR"):
        release.check_up_to_date(second.workspace)
    with pytest.raises(PestlineError, match="belongs to another workspace"):
        create_workspace(tmp_path / "third", {}, str(tmp_path / "remote"))
    assert not (tmp_path / "third").exists()


def test_uploads_that_change_nothing_in_the_data_set_make_no_release(trained):
    trained.upload_all({f"unlabelled/{seed}.jpg": insect(seed) for seed in range(800, 803)})

    assert "Nothing was released" in trained.pestline("run", "--until", "validate").stdout

    assert release.pin(trained.workspace, find_release(trained.workspace, "data-v1"))
    assert (trained.manifest().status == "unlabelled").sum() == 5


def test_pruning_keeps_every_tag_whole_and_dvc_gc_is_noticed(kept, tmp_path):
    first_model = kept.files("models/current")
    kept.upload_insects(BEETLE, range(700, 704))
    kept.pestline("run")
    assert kept.tags() == ["data-v1", "data-v2", "model-v1", "model-v2"]
    before = Site(tmp_path).files("remote")
    stale = kept.clone(tmp_path / "stale")
    assert "Would prune 1 release" in kept.pestline("prune", "--keep", "1", "--dry-run").stdout
    assert Site(tmp_path).files("remote") == before

    assert "model-v1" in kept.pestline("prune", "--keep", "1").stdout

    [head] = [data for name, data in first_model.items() if name.endswith("head.safetensors")]
    assert head not in [*Site(tmp_path).files("remote").values(), *kept.files(".dvc").values()]
    assert lost_releases(kept.workspace) == []
    assert "(pruned)" in kept.pestline("log").stdout
    assert "model-v1 has been pruned" in kept.pestline("rollback", fails=True).stderr
    with pytest.raises(PestlineError, match="holds work"):
        release.check_up_to_date(stale.workspace)
    restored = Site(restore(str(tmp_path / "remote"), tmp_path / "restored").root)
    restored.command("git", "checkout", "--quiet", "model-v1")
    restored.command("dvc", "pull", "--force")
    assert (len(restored.manifest()), restored.files("models")) == (66, {})

    kept.command("dvc", "gc", "--workspace", "--cloud", "--force")
    kept.pestline("run", "--until", "ingest")

    [warning] = json.loads(kept.pestline("status", "--json").stdout)["warnings"]
    assert "no longer be restored" in warning
    assert "data-v1, data-v2" in kept.workspace.latest_report.read_text()
    kept.pestline(*re.findall("`pestline (.*?)`", warning)[0].split())
    assert release.keep(kept.workspace) == []
