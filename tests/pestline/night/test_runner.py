"""Stages run apart from the night that reports on them."""

import os
import signal
import subprocess

import pytest

from pestline.night.runner import CrashError, Runner
from pipeline.errors import PassingError
from testbed.machine import wait_for
from testbed.site import BEETLE

HELD = []


def sign(path, megabytes=0):
    HELD.append(b"x" * (megabytes * 10**6))
    path.write_text(str(os.getpid()))


def fail(error):
    raise error


@pytest.fixture
def runner(monkeypatch, pytestconfig):
    monkeypatch.setenv("PYTHONPATH", str(pytestconfig.rootpath))
    with Runner() as runner:
        yield runner


def test_one_process_serves_until_a_stage_leaves_it_large(runner, tmp_path, monkeypatch):
    monkeypatch.setattr("pestline.night.runner._MOST_BYTES", 400 * 10**6)
    for name, megabytes in (("a", 0), ("b", 400), ("c", 0)):
        runner.call(sign, tmp_path / name, megabytes)
    first, second, third = ((tmp_path / name).read_text() for name in "abc")
    assert first == second != third


def test_it_goes_on_after_a_failure_a_fault_and_a_kill(runner, tmp_path, capfd):
    with pytest.raises(PassingError, match="S3 is down"):
        runner.call(fail, PassingError("S3 is down"))
    with pytest.raises(CrashError):
        runner.call(fail, KeyError("a fault of our own"))
    assert "KeyError: 'a fault of our own'" in capfd.readouterr().err
    with pytest.raises(CrashError):
        runner.call(signal.raise_signal, signal.SIGKILL)
    runner.call(sign, tmp_path / "after")
    assert (tmp_path / "after").exists()


def test_a_command_that_was_edited_in_dvc_yaml_is_the_one_that_runs(site):
    edited = "PYTHONVERBOSE=1 pestline stage assemble && touch edited"
    site.edit(site.workspace.stages, "pestline stage assemble", edited)
    site.upload_insects(BEETLE, [1])
    assert "import 'pandas'" in site.pestline("run", "--until", "assemble").stderr
    assert (site.root / "edited").exists()


def test_ctrl_c_ends_a_night_soon_with_a_report_and_no_traceback(trained):
    trained.set_params(train={"epochs": 10**6, "patience": 10**6})
    earlier = set(trained.workspace.checkpoints.glob("*/*"))

    def as_in_a_terminal():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    run = trained.start("run", preexec_fn=as_in_a_terminal, stderr=subprocess.PIPE, text=True)
    wait_for(lambda: set(trained.workspace.checkpoints.glob("*/*")) - earlier, "a checkpoint")
    os.killpg(run.pid, signal.SIGINT)

    assert "Traceback" not in run.communicate(timeout=60)[1]
    assert run.returncode == 130
    assert "has not finished" in trained.workspace.latest_report.read_text()
