import json
import os
import subprocess
import sys
import sysconfig
import venv
from collections import Counter

from PIL import ImageOps

from pestline.demo.insects import as_jpeg, draw_insect
from testbed.site import BEETLE, CHECKOUT, Site

# Gigabytes of CUDA would come with another torch.
TORCH = ("torch", "triton", "nvidia", "cuda")


def resolved(*options):
    words = ["uv", "pip", "compile", "--quiet", "--no-header", "--no-annotate", *options]
    return Site(CHECKOUT).command(*words, "pyproject.toml").stdout.split()


def test_a_plain_install_needs_no_compiler_on_arm():
    target = "--python-platform=aarch64-manylinux_2_28", f"--python={sys.executable}"
    pure_python = "--no-binary=antlr4-python3-runtime"
    assert len(resolved(*target, "--only-binary=:all:", pure_python)) > 100


def installed(folder, resolution):
    """The command of a wheel, with the dependencies that uv's `resolution` gives it."""
    here = Site(folder)
    here.command("uv", "build", "--quiet", "--out-dir", "dist", CHECKOUT)  # By way of the sdist.
    venv.create(folder / "env", symlinks=True)
    [wheel] = folder.glob("dist/*.whl")
    pins = set(resolved(f"--resolution={resolution}", f"--python={sys.executable}"))
    pins -= set((CHECKOUT / "requirements.lock").read_text().split())
    others = [pin for pin in pins if not pin.startswith(TORCH)]
    install = "uv", "pip", "install", "--no-deps", "--compile-bytecode"
    here.command(*install, "--python", "env/bin/python", wheel, *others)
    # This borrows the rest but not the checkout, as their own .pth files are not read.
    [packages] = folder.glob("env/lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    return ["env", f"PATH={os.defpath}", folder / "env/bin/pestline"]


def test_the_newest_libraries_find_edited_copies(tmp_path):
    site, photo = Site(tmp_path), draw_insect(BEETLE, 3)
    edits = {"whole": photo, "crop": ImageOps.crop(photo, 24), "mirror": ImageOps.mirror(photo)}
    site.upload_all({f"moth/{name}.jpg": as_jpeg(edit) for name, edit in edits.items()})

    site.command(*installed(tmp_path, "highest"), "audit", "uploads")

    assert (tmp_path / "pestline-audit/audit.csv").read_text().count(",copy,") == 2


def test_the_demo_runs_from_a_wheel_on_the_lowest_versions_that_it_allows(tmp_path):
    here, pestline = Site(tmp_path), installed(tmp_path, "lowest-direct")

    said = here.command(*pestline, "demo")

    assert "synthetic blue weevil (30/100)" in said.stdout
    assert "erase" in here.command(*pestline, "--help").stdout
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


def test_the_dags_import_nothing_of_pestlines():
    imports = r"^\s*(from|import) (pestline|pipeline|quality|training)\b"
    assert Site(CHECKOUT).command("git", "grep", "-E", imports, "dags", fails=True).stdout == ""


def test_no_two_classes_share_a_name():
    search = [
        "git",
        "grep",
        "-ohE",
        r"^class [A-Z]\w+",
        "pestline",
        "pipeline",
        "quality",
        "training",
    ]
    names = Counter(Site(CHECKOUT).command(*search).stdout.splitlines())
    assert len(names) > 100
    assert [name for name, count in names.items() if count > 1] == []
