import json
import shutil
from importlib import import_module

import pytest

from pipeline.errors import PestlineError
from pipeline.releases import dvc
from pipeline.releases.lines import FINDER, MODEL
from pipeline.releases.release import DATA_STAGES
from pipeline.workspace.lock import hold
from testbed.site import BEETLE


@pytest.mark.parametrize("share", [0, 0.3, 0.8])
def test_a_lock_file_that_dvc_left_cut_short_is_mended(trained, share):
    lock = trained.workspace.stage_lock
    whole = lock.read_bytes()
    trained.edit(trained.workspace.stages, "pestline stage ingest", "exit 1")
    with pytest.raises(dvc.StageFailedError):
        dvc.reproduce(trained.workspace, "ingest")
    lock.write_bytes(whole[: int(len(whole) * share)])
    with hold(trained.workspace):
        assert lock.read_bytes() == whole


def test_a_push_that_was_stopped_while_it_listed_its_files_is_done_whole(trained, monkeypatch):
    dvc.add_remote(trained.workspace, str(trained.root.with_name("remote")))
    listing = import_module("dvc_data.index.collect")
    with monkeypatch.context() as patch:
        list_one_output = listing._collect_from_index

        def stop_at_the_second(*arguments, **options):
            patch.setattr(listing, "_collect_from_index", None)
            list_one_output(*arguments, **options)

        patch.setattr(listing, "_collect_from_index", stop_at_the_second)
        with pytest.raises(PestlineError):
            dvc.push(trained.workspace, ["train"])

    dvc.push(trained.workspace, ["train"])

    assert "in sync" in trained.command("dvc", "status", "--cloud").stdout


def test_a_new_workspace_can_be_pulled_and_its_model_stages_are_still_due(site, tmp_path):
    dvc.add_remote(site.workspace, str(tmp_path / "remote"))
    stages = [*MODEL.stages, *FINDER.stages]
    dvc.push(site.workspace, stages)
    shutil.rmtree(site.workspace.dvc_cache)

    site.command("dvc", "pull", *stages)

    assert set(stages) <= json.loads(site.command("dvc", "status", "--json").stdout).keys()


def test_a_remote_in_the_users_global_settings_gets_the_release(site, tmp_path, monkeypatch):
    monkeypatch.setenv("DVC_GLOBAL_CONFIG_DIR", str(tmp_path / "settings"))
    site.command("dvc", "remote", "add", "--global", "--default", "mine", tmp_path / "remote")
    site.upload_insects(BEETLE, range(12))

    site.pestline("run", "--until", "validate")

    assert json.loads(site.pestline("status", "--json").stdout)["remote"]
    assert "in sync" in site.command("dvc", "status", "--cloud", *DATA_STAGES).stdout
