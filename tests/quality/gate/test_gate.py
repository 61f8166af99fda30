"""Each expectation, with data that fails it, through the real checkpoint."""

import re

import pandas as pd
import pytest

from pipeline.dataset.accepted import accept_unreadable
from pipeline.dataset.gate_result import GateResult
from pipeline.dataset.manifest import MANIFEST, last_passed, validated
from pipeline.errors import PestlineError
from pipeline.formats import parquet
from quality.gate import stage as validate
from testbed.site import BEETLE, insect


def photos(label, count, status="included", **columns):
    rows = [
        {"source": "uploads", "key": f"{label}/{n}", "id": f"{label}{n}", "group": f"{label}{n}"}
        | {"status": status, "label": label, "width": 256, "height": 256, "taken": None}
        | {"split": ("val", "test", "train")[min(n, 2)] if status == "included" else None}
        for n in range(count)
    ]
    return pd.DataFrame(rows, columns=MANIFEST.names).assign(**columns)


def gate(site, *frames):
    site.workspace.write(site.workspace.manifest, parquet.to_bytes(pd.concat(frames), MANIFEST))
    validate.run(site.workspace)
    return [check.problem for check in GateResult.load(site.workspace).warnings]


MOTHS, FLIES = photos("moth", 12), photos("fly", 12)


@pytest.mark.parametrize(
    ("frames", "problem"),
    [
        (
            [photos("moth", 11), FLIES],
            r"fallen under the minimum: moth \(11/12\)\. Upload .*min_per_class",
        ),
        ([FLIES], r"has no photos left: moth \(0/12\)"),
        ([MOTHS, FLIES.replace({"id": {"fly5": "moth5"}})], r"included twice: moth/5; fly/5"),
        ([MOTHS, photos("fly", 16, width=255)], r"wrong width: fly/0; .* and 4 more"),
        ([MOTHS, FLIES.assign(height=300)], "wrong height"),
        (
            [MOTHS, FLIES.replace({"group": {"fly0": "moth5"}})],
            r"moth/5 in train; fly/0 in val",
        ),
        ([MOTHS, FLIES.replace({"split": {"val": "train"}})], r"not in every split: fly"),
    ],
)
def test_bad_data_fails_the_gate_and_is_neither_remembered_nor_trained_on(site, frames, problem):
    gate(site, MOTHS)
    with pytest.raises(PestlineError, match=problem):
        gate(site, *frames)
    assert len(last_passed(site.workspace)) == len(MOTHS)
    with pytest.raises(PestlineError, match="has not passed the gate"):
        validated(site.workspace)


def test_an_empty_data_set_fails(site):
    with pytest.raises(PestlineError, match="No class is ready"):
        gate(site, photos("moth", 5, "waiting", reason="5/12"))


def test_a_waiting_class_warns_unless_told_to_fail(site):
    waiting = photos("<b>", 5, "waiting", reason="5/12")
    assert gate(site, MOTHS, waiting) == [
        "A class waits for more photos, and is not trained on: <b> (5/12)"
    ]
    pages = "".join(page.read_text() for page in site.workspace.data_docs.rglob("*.html"))
    assert "&lt;b&gt; (5/12)" in pages
    assert "<b>" not in pages
    assert "<script" not in pages
    (own,) = [page.read_text() for page in site.workspace.data_docs.rglob("*waiting.html")]
    assert "&lt;b&gt; (5/12)" in own
    assert "<code>dataset.min_per_class</code>" in own
    assert not re.search(r"</i>\s*Failed", own)

    site.set_params(dataset={"below_minimum": "fail"})
    with pytest.raises(PestlineError, match=r"\(5/12\)"):
        gate(site, MOTHS, waiting)


@pytest.mark.parametrize("row", ["moth,,no", "fly,moth,yes"])
def test_the_taxonomy_can_retire_or_merge_a_released_class(site, row):
    gate(site, MOTHS, FLIES)
    site.workspace.taxonomy.write_text(f"class,synonyms,active\n{row}\n")
    gate(site, FLIES)
    assert set(validated(site.workspace).label) == {"fly"}


def test_a_sharp_shift_in_class_shares_warns(site):
    gate(site, MOTHS, FLIES)
    assert "fly (50% to 75%)" in gate(site, MOTHS, photos("fly", 36))[0]


@pytest.mark.parametrize("remedy", ["accept", "send again"])
def test_a_jump_in_unreadable_files_fails_until_it_is_dealt_with(site, remedy):
    site.upload_insects(BEETLE, range(12))
    site.assemble()
    validate.run(site.workspace)
    for seed in range(20, 26):
        site.upload(f"{BEETLE}/{seed}.jpg", insect(seed)[:2000])
    site.assemble()
    with pytest.raises(PestlineError, match=r"unreadable: 6 of 6, against 0% before"):
        validate.run(site.workspace)

    if remedy == "accept":
        assert accept_unreadable(site.workspace) == 6
    else:
        site.upload_insects(BEETLE, range(20, 26))
        site.assemble()
    validate.run(site.workspace)
    assert (validated(site.workspace).status == "unreadable").sum() == 6


def test_a_wrong_clock_warns(site):
    site.upload_insects(BEETLE, range(12))
    site.upload(f"{BEETLE}/reset-19700101000500.jpg", insect(30))
    site.assemble()
    assert gate(site, site.manifest()) == ["A device has a wrong clock: reset"]
