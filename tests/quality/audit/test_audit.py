import csv
import shutil
import subprocess
import tarfile

import pytest

from pestline.demo.insects import as_jpeg, draw_insect
from pipeline.errors import PestlineError
from quality.audit.findings import NO_SPLITS
from quality.audit.run import audit
from testbed.site import BEETLE, insect
from tests.browsing import DESKTOP, PHONE, fits


def smaller(seed):
    return as_jpeg(draw_insect(BEETLE, seed, (320, 240)).reduce(2))


def make(folder, files):
    for key, data in files.items():
        (folder / key).parent.mkdir(parents=True, exist_ok=True)
        (folder / key).write_bytes(data)
    return folder


def rows(out):
    with (out / "audit.csv").open(encoding="utf-8-sig") as file:
        return {row["file"]: row for row in csv.DictReader(file)}


def test_label_folders_give_copies_conflicts_and_faults_and_stay_untouched(tmp_path):
    files = {
        "beetle/1.jpg": insect(1),
        "beetle/1-small.jpg": smaller(1),
        "beetle/2.jpg": insect(2),
        "<b>moth/2-small.jpg": smaller(2),
        "=SUM(A1)/dark.jpg": as_jpeg(draw_insect(BEETLE, 3).point(lambda level: level // 6)),
        "beetle/cut.jpg": insect(4)[:3000],
    }
    folder = make(tmp_path / "photos", files)
    before = sorted(folder.rglob("*"))
    command = ["pestline", "audit", "photos"]
    said = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout

    out = tmp_path / "pestline-audit"
    assert "5 photos: 3 distinct, and 2 copies" in said
    assert NO_SPLITS in said
    assert NO_SPLITS in (out / "audit.html").read_text()
    assert {key: (row["status"], row["copy_of"]) for key, row in rows(out).items()} == {
        "beetle/1.jpg": ("ok", ""),
        "beetle/1-small.jpg": ("copy", "beetle/1.jpg"),
        "beetle/2.jpg": ("conflict", ""),
        "<b>moth/2-small.jpg": ("conflict", ""),
        "'=SUM(A1)/dark.jpg": ("ok", ""),
        "beetle/cut.jpg": ("unreadable", ""),
    }
    assert rows(out)["'=SUM(A1)/dark.jpg"]["flags"] == "dark"
    page = (out / "audit.html").read_text()
    assert "&lt;b&gt;moth" in page
    assert "<b>moth" not in page
    assert "beetle/2.jpg" not in page.partition("is the one to keep")[2]
    assert page.count("src=") == page.count('src="data:') > 0
    assert sorted(folder.rglob("*")) == before
    assert sorted(path.name for path in out.iterdir()) == ["audit.csv", "audit.html"]


def test_split_folders_give_the_leak(tmp_path, browser):
    wide = draw_insect(BEETLE, 99, (900, 500))
    files = {
        "Train/beetle/left.jpg": as_jpeg(wide.crop((0, 0, 600, 500))),
        "valid/beetle/right.jpg": as_jpeg(wide.crop((300, 0, 900, 500))),
        "Train/beetle/1.jpg": insect(1),
        "valid/beetle/2.jpg": insect(2),
        "test/beetle/1.jpg": smaller(1),
        "test/beetle/3.jpg": insect(3),
    }
    said = audit(make(tmp_path / "photos", files), tmp_path / "out")
    assert "val: 0 of 2 photos (0.0%) have a copy in train" in said
    assert "test: 1 of 2 photos (50.0%) have a copy in train" in said
    leaked = rows(tmp_path / "out")["test/beetle/1.jpg"]
    assert (leaked["label"], leaked["split"], leaked["in_train"]) == ("beetle", "test", "copy")
    for size in (PHONE, DESKTOP):
        page = browser.new_page(viewport=size)
        page.goto((tmp_path / "out/audit.html").as_uri())
        advice, _, relatives = page.inner_text("main").partition("Relatives across splits")
        assert "What to do" in advice
        assert ("left.jpg" in relatives, "right.jpg" in relatives) == (True, True)
        assert fits(page)


@pytest.mark.parametrize("packed", [False, True])
def test_an_ip102_download_gives_the_leak_between_its_official_splits(tmp_path, packed):
    files = {
        "classes.txt": b"1  rice leaf roller\r\n2  rice leaf caterpillar\r\n",
        "ip102_v1.1/train.txt": b"00001.jpg 0\n",
        "ip102_v1.1/val.txt": b"",
        "ip102_v1.1/test.txt": b"00002.jpg 0\n00003.jpg 1\n",
        "ip102_v1.1/images/00001.jpg": insect(1),
        "ip102_v1.1/images/00002.jpg": smaller(1),
        "ip102_v1.1/images/00003.jpg": insect(3),
    }
    folder = make(tmp_path / "download", files)
    if packed:
        with tarfile.open(folder / "ip102_v1.1.tar", "w") as tar:
            tar.add(folder / "ip102_v1.1", "ip102_v1.1")
        shutil.rmtree(folder / "ip102_v1.1")
    assert "test: 1 of 2 photos (50.0%) have a copy in train" in audit(folder, tmp_path / "out")
    assert "rice leaf caterpillar" in (tmp_path / "out/audit.html").read_text()


@pytest.mark.parametrize(
    ("folder", "out", "cause"),
    [
        ("nowhere", "out", "is not a folder"),
        ("empty", "out", "is empty"),
        ("notes", "out", "holds no photo"),
        ("notes", "notes/out", "only reads"),
    ],
)
def test_what_cannot_be_audited_is_refused_with_the_cause(tmp_path, folder, out, cause):
    make(tmp_path, {"empty/.DS_Store": b"", "notes/a.txt": b"hello"})
    with pytest.raises(PestlineError, match=cause):
        audit(tmp_path / folder, tmp_path / out)
