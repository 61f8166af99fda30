"""Whole nights, through the command line, with real S3, DVC and git."""

import json
import shutil
from itertools import pairwise

import pytest

from pipeline.workspace.lock import hold
from pipeline.workspace.stage_versions import stage_version
from testbed.site import BEETLE, CHECKOUT, HOPPER, MOTH, QUICK, Site, insect


def last_line(result):
    assert "Traceback" not in result.stderr
    return result.stderr.splitlines()[-1]


def test_from_a_bucket_to_releases_that_a_clone_restores(bucket, tmp_path):
    for species in (BEETLE, HOPPER):
        for seed in range(14):
            bucket.upload(f"trap1/{species}/{seed}.jpg", insect(seed, species))
    sources = ["--uploads", bucket.uri("uploads"), "--layout", "{device}/{label}"]
    said = Site(tmp_path).pestline("init", "site", *sources, "--remote", bucket.uri("dvc")).stdout
    assert f"label '{BEETLE}', device 'trap1'" in said
    site = Site(tmp_path / "site")
    site.set_params(**QUICK)
    (site.root / "notes.txt").write_text("not pestline's")
    site.command("git", "add", "notes.txt")

    site.pestline("run")
    assert site.tags() == ["data-v1", "model-v1"]
    assert site.command("git", "status", "--short").stdout == "A  notes.txt\n"
    assert len(bucket.fetched()) == 28
    first, first_data, first_model = site.manifest(), site.files("data"), site.files("models")

    commit = site.command("git", "rev-parse", "HEAD").stdout
    assert "train: up to date" in site.pestline("run").stderr
    assert (bucket.fetched(), site.tags()) == ([], ["data-v1", "model-v1"])
    assert site.command("git", "rev-parse", "HEAD").stdout == commit

    new = [f"trap2/{BEETLE}/{seed}.jpg" for seed in range(20, 25)]
    for seed, key in enumerate(new, 20):
        bucket.upload(key, insect(seed))
    bucket.proxy.fault = lambda method, path: 403 if method == "PUT" else None
    assert "`dvc push` failed" in last_line(site.pestline("run", fails=True))
    assert site.tags() == ["data-v1", "model-v1"]
    bucket.proxy.heal()
    site.pestline("run", "--until", "validate")
    assert (bucket.fetched(), site.tags()) == (new, ["data-v1", "data-v2", "model-v1"])
    assert site.manifest().set_index("id").split[first.id].tolist() == first.split.tolist()
    assert "5 added, 0 removed, 0 relabelled" in site.pestline("diff", "v1", "v2").stdout
    assert site.pestline("log").stdout.split()[0] == "data-v2"

    clone = site.clone(tmp_path / "clone")
    assert "restore it with `dvc pull" in last_line(clone.pestline("run", fails=True))
    clone.command("dvc", "pull")
    assert (clone.files("data"), clone.files("models")) == (site.files("data"), first_model)
    clone.pestline("export", "old", "--version", "data-v1")
    assert len(list(clone.root.glob("old/*/*/*.jpg"))) == 28

    clone.command("git", "checkout", "data-v1")
    clone.command("dvc", "pull")
    # That night's survey came after its release.
    assert clone.files("data") == {k: v for k, v in first_data.items() if "sightings" not in k}
    assert "older than data-v2" in last_line(clone.pestline("run", fails=True))
    clone.command("dvc", "repro", "--single-item", "train")
    assert clone.files("models/candidate").items() <= first_model.items()


def test_a_failed_gate_stops_training_and_leaves_the_last_release_usable(trained):
    before, model = trained.manifest().set_index("id").split, trained.files("models")
    trained.upload_insects(BEETLE, range(30, 34))
    trained.set_params(dataset={"min_per_class": 22})

    failure = last_line(trained.pestline("run", fails=True))

    assert failure.startswith("Error: The gate failed.")
    assert f"{MOTH} (20/22)" in failure
    assert "The run failed." in trained.workspace.latest_report.read_text()
    assert not json.loads(trained.pestline("status", "--json").stdout)["gate"]["passed"]
    assert (trained.tags(), trained.files("models")) == (["data-v1", "model-v1"], model)
    assert "60 photos of data-v1" in trained.pestline("export", "out").stdout
    training = trained.command("dvc", "repro", "--force", "--single-item", "train", fails=True)
    assert "has not passed the gate" in training.stderr

    trained.set_params(dataset={"min_per_class": 12})
    trained.command("dvc", "repro", "validate")
    assert trained.manifest().set_index("id").split[before.index].equals(before)


def test_dvc_sees_the_stages_metrics_and_plots(trained):
    graph = trained.command("dvc", "dag", "--dot").stdout
    stages = ["ingest", "dedupe", "assemble", "validate", "train", "evaluate", "promote"]
    assert all(f'"{a}" -> "{b}"' in graph for a, b in pairwise(stages))
    changes = json.loads(trained.command("dvc", "metrics", "diff", "data-v1", "--json").stdout)
    assert {"top1", "baseline_top1", "ms_per_image"} <= changes["reports/metrics.json"].keys()
    assert "confusion" in trained.command("dvc", "plots", "show", "--json").stdout


def test_a_stage_runs_again_when_a_new_pestline_raises_its_version(trained):
    assert "'dedupe' didn't change" in trained.command("dvc", "repro", "dedupe").stdout
    for path in (trained.workspace.versions, trained.workspace.stage_lock):
        trained.edit(path, f"dedupe: {stage_version('dedupe')}", "dedupe: 0")
    assert "Running stage 'dedupe'" in trained.command("dvc", "repro", "dedupe").stdout


def test_a_night_with_nothing_new_reads_and_changes_nothing(trained):
    before = trained.files("data", "models")
    said = trained.pestline("run").stderr
    assert "read 0 new or changed files" in said
    assert said.count("up to date") == 6
    assert trained.files("data", "models") == before


def test_a_workspace_of_a_newer_format_is_left_alone(site):
    site.workspace.versions.write_text("workspace: 99\n")
    assert "upgrade pestline" in last_line(site.pestline("run", fails=True))


def test_the_checkout_reproduces_but_releases_nothing(tmp_path):
    site = Site(tmp_path / "checkout")
    tracked = Site(CHECKOUT).command("git", "ls-files", "-z").stdout.split("\0")[:-1]
    for name in tracked:
        (site.root / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(CHECKOUT / name, site.root / name, follow_symlinks=False)
    site.command("git", "init", "--quiet")
    site.set_params(**QUICK)
    site.upload_insects(BEETLE, range(12))

    site.command("dvc", "repro", "validate")
    said = site.pestline("run", "--until", "validate").stderr

    assert "validate: up to date" in said
    assert "Not releasing the data" in said
    assert site.tags() == []


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({"ingest": {"sise": 500}}, "`ingest.sise` is not a parameter"),
        ({"ingest": {"resize": "crop"}}, "`ingest.resize` cannot be 'crop'"),
        ({"trian": {"preset": "paper"}}, "`trian` is not a section"),
        ({"train": {"preset": "best"}}, "`train.preset` cannot be 'best'"),
        ({"sources": {"uploads": {"uri": "nowhere"}}}, "nowhere does not exist"),
    ],
)
def test_a_bad_parameter_stops_the_run_with_one_sentence(site, params, cause):
    site.set_params(**params)
    [line] = site.pestline("run", fails=True).stderr.splitlines()
    assert cause in line
    assert site.files("data") == {}


def test_a_second_writer_stops_with_a_message(site):
    with hold(site.workspace):
        assert "in use by another run" in last_line(site.pestline("run", fails=True))
    with hold(site.workspace, "pestline_nightly/tonight"):
        pass  # Between two tasks, no process holds it.
    assert "pestline_nightly/tonight" in last_line(site.pestline("run", fails=True))
    assert "pestline_nightly/tonight" in site.command("dvc", "repro", fails=True).stderr


def test_init_overwrites_nothing(site):
    params = site.workspace.params.read_text()
    assert "already holds a workspace" in last_line(site.pestline("init", ".", fails=True))
    assert site.workspace.params.read_text() == params
    inside = ["--uploads", "s3://photos", "--remote", "s3://photos/dvc"]
    assert "inside the source" in last_line(site.pestline("init", "new", *inside, fails=True))
