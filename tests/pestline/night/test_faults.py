"""Bad nights, with real processes."""

import io
import os
import resource
import subprocess

import psutil
import pytest
from PIL import Image

from pipeline.dataset.manifest import included
from pipeline.releases import git
from pipeline.store.index import Store
from testbed.machine import free_port, wait_for
from testbed.site import BEETLE, Site, insect
from testbed.soak.nights import Calendar, Soak


def test_a_short_soak_with_kills_ends_as_an_undisturbed_one(bucket, tmp_path):
    soak = Soak(bucket, tmp_path)
    assert list(soak.faults(Calendar(nights=3, train=99, erase=2, prune=99, restore=2))) == []
    assert soak.killer.kills.total() >= 4
    assert len(soak.released) == 3


@pytest.mark.parametrize("victim", ["run", "stage", "worker", "S3"])
def test_finished_shards_are_not_fetched_again(bucket, tmp_path, victim):
    site = Site.create(tmp_path / "site", uri=bucket.uri("uploads"))
    site.set_params(workers={"processes": 1})
    keys = [f"moth/{number:03d}.png" for number in range(260)]
    for number, key in enumerate(keys):
        png = io.BytesIO()
        Image.new("RGB", (40, 40), (number % 256, number // 256, 0)).save(png, "PNG")
        bucket.upload(key, png.getvalue())

    family = []

    def strike_in_the_second_shard(method, path):
        if not path.endswith(keys[-1]):
            return None
        wait_for(lambda: any(site.workspace.store.glob("*.parquet")), "the first shard")
        if victim == "S3":
            return "cut"
        bucket.proxy.heal()
        process, depth = psutil.Process(run.pid), ["run", "stage", "worker"].index(victim)
        for mark in ["--multiprocessing-fork", "--process-name"][:depth]:
            [process] = [child for child in process.children() if mark in child.cmdline()]
        family.extend(process.children(recursive=True))
        process.kill()
        # Dying takes a moment, in which the answer would let them finish this shard too.
        psutil.wait_procs(family, timeout=30)
        return None

    bucket.proxy.fault = strike_in_the_second_shard
    run = site.start("run", "--until", "ingest")
    assert run.wait() == {"run": -9, "stage": 75, "worker": 0, "S3": 75}[victim]
    assert psutil.wait_procs(family, timeout=30)[1] == []
    if victim == "stage":
        assert "was stopped or crashed" in site.workspace.latest_report.read_text()
    bucket.proxy.heal()
    bucket.fetched()

    site.pestline("run", "--until", "ingest")

    assert bucket.fetched() == ([] if victim == "worker" else keys[256:])
    assert Store(site.workspace.store).index.key.tolist() == keys


def test_a_full_disk_is_named_and_the_next_run_goes_on(trained):
    trained.upload_insects(BEETLE, range(30, 40))

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    run = trained.start("run", preexec_fn=limit_files, stderr=subprocess.PIPE, text=True)
    assert "The disk is full" in run.communicate()[1].splitlines()[-1]
    assert trained.tags() == ["data-v1", "model-v1"]

    assert "70 photos" in trained.pestline("run", "--until", "validate").stderr


def test_input_at_and_past_the_limits_fits_in_bounded_memory_and_time(site):
    site.uploads.joinpath("moth").mkdir()
    for name, size in (("at", (15_800, 15_800)), ("past", (40_000, 10_000))):
        picture = Image.new("1", size, 1)
        picture.paste(0, (0, 0, 4000, 4000))
        picture.save(site.uploads / f"moth/{name}.png", compress_level=1)
    site.upload("moth/film.jpg", b"")
    os.truncate(site.uploads / "moth/film.jpg", 30 * 10**9)

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (3 * 10**9, 3 * 10**9))
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))

    assert site.start("run", "--until", "assemble", preexec_fn=cap).wait() == 0
    assert site.manifest().reason.tolist() == [
        "1/12",
        "30,000 MB is past the limit of 200 MB a file",
        "40000×10000 is past the limit of 250 megapixels",
    ]


def test_a_damaged_shard_is_named_and_never_read(trained):
    photo = included(trained.manifest()).id.iloc[0]
    [place] = Store(trained.workspace.store).locate([photo])
    shard = place.shard
    with shard.open("r+b") as file:
        file.seek(place.offset + 2000)
        file.write(b"damage")
    lock = trained.workspace.stage_lock.read_bytes()

    for command in (["pestline", "run"], ["dvc", "repro"], ["pestline", "export", "out"]):
        assert shard.name in trained.command(*command, fails=True).stderr
    assert trained.workspace.stage_lock.read_bytes() == lock
    assert not (trained.root / "out").exists()

    trained.command("dvc", "checkout", "--force")
    assert "train: up to date" in trained.pestline("run").stderr


def test_a_git_that_was_killed_blocks_no_later_release(site):
    hook = site.root / ".git/hooks/pre-commit"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text("#!/bin/sh\nkill -9 0\n")
    hook.chmod(0o755)
    site.upload_insects(BEETLE, range(12))
    assert site.start("run", "--until", "validate").wait() == -9
    assert (site.root / ".git/index.lock").exists()
    hook.unlink()

    site.pestline("run", "--until", "validate")

    assert site.tags() == ["data-v1"]
    assert not git.has_changes(site.workspace)
    assert "<strong>12</strong>new files" in site.workspace.latest_report.read_text()


def test_a_dask_cluster_gives_the_local_manifest_though_a_worker_is_killed(bucket, tmp_path):
    for seed in range(14):
        bucket.upload(f"beetle/{seed}.jpg", insect(seed))
    half_size = io.BytesIO()
    Image.open(io.BytesIO(insect(0))).reduce(2).save(half_size, "JPEG")
    bucket.upload("beetle/half.jpg", half_size.getvalue())
    local, site = (Site.create(tmp_path / name, uri=bucket.uri("uploads")) for name in "ab")
    expected = local.assemble()

    address = f"tcp://127.0.0.1:{(port := free_port())}"
    quiet = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    commands = [["scheduler", "--port", str(port), *quiet]]
    commands += [["worker", address, "--nthreads", "1", "--no-nanny", *quiet]] * 2
    cluster = [psutil.Popen(["dask", *words], stderr=subprocess.DEVNULL) for words in commands]

    def kill_the_worker_that_asks(method, path):
        if path.endswith("9.jpg"):
            bucket.proxy.heal()
            for worker in cluster[1:]:
                peers = [link.raddr.port for link in worker.net_connections() if link.raddr]
                if bucket.proxy.server_port in peers:
                    worker.kill()

    try:
        bucket.proxy.fault = kill_the_worker_that_asks
        site.set_params(workers={"dask_scheduler": address})
        site.pestline("run", "--until", "assemble")
        assert [worker.poll() for worker in cluster[1:]].count(None) == 1
    finally:
        for process in cluster:
            if process.poll() is None:
                process.kill()
            process.wait()
    assert site.manifest().set_index("key").equals(expected)
    assert expected.status["beetle/half.jpg"] == "copy"
