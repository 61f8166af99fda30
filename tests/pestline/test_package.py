import json
import os
import subprocess
import sys
import sysconfig
import venv

import pytest

from tests.site import CHECKOUT, Site


def test_the_demo_runs_from_a_wheel_installed_elsewhere(tmp_path):
    here = Site(tmp_path)
    here.command("uv", "build", "--quiet", "--out-dir", "dist", CHECKOUT)  # By way of the sdist.
    venv.create(tmp_path / "env", symlinks=True)
    [wheel] = tmp_path.glob("dist/*.whl")
    here.command("uv", "pip", "install", "--no-deps", "--python", "env/bin/python", wheel)
    # This borrows the dependencies but not the checkout, as their own .pth files are not read.
    [packages] = tmp_path.glob("env/lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    pestline = ["env", f"PATH={os.defpath}", tmp_path / "env/bin/pestline"]

    said = here.command(*pestline, "demo").stdout

    assert "synthetic blue weevil (30/100)" in said
    demo = Site(tmp_path / "pestline-demo")
    status = json.loads(demo.command(*pestline, "status", "--json").stdout)
    assert (status["data"]["tag"], status["model"]["tag"]) == ("data-v1", "model-v1")
    assert status["model"]["metrics"]["top1"] > 0.85
    assert (status["files"]["copy"], status["files"]["unreadable"]) == (15, 1)
    demo.command(*pestline, "airflow", "--copy-dags", "dags")
    assert (demo.root / "dags/pestline_dags.py").read_text() == (
        CHECKOUT / "dags/pestline_dags.py"
    ).read_text()


def test_help_imports_nothing_heavy():
    script = "import sys, pestline.cli, pestline.commands; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {"numpy", "pandas", "pydantic", "dvc", "torch"}.isdisjoint(modules)


@pytest.mark.parametrize(
    ("package", "forbidden"),
    [
        ("pipeline", "pestline|quality|training"),
        ("quality", "pestline|training"),
        ("training", "pestline|quality"),
        ("dags", "pestline|pipeline|quality|training"),
    ],
)
def test_packages_import_only_downwards(package, forbidden):
    imports = rf"^\s*(from|import) ({forbidden})\b"
    assert Site(CHECKOUT).command("git", "grep", "-E", imports, package, fails=True).stdout == ""
