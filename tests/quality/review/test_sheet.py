import pytest
from PIL import Image

from pestline.demo.insects import as_jpeg, draw_insect
from pipeline.dataset.decisions import read_decisions
from pipeline.dataset.manifest import MANIFEST
from pipeline.errors import PestlineError
from pipeline.formats import parquet
from pipeline.workspace.paths import Workspace
from quality.review.sheet import decide_from_sheet
from testbed.site import BEETLE, MOTH, insect
from tests.quality.review.photos import photo


@pytest.fixture
def workspace(tmp_path):
    workspace = Workspace(tmp_path)
    rows = [
        photo("aa", key="moth/caf\u00e9.jpg"),
        photo("aa", status="copy", copy_of="aa", key="twice.jpg"),
        photo("bb", status="copy", copy_of="aa"),
        photo("cc", "beetle", key="shared.jpg"),
        photo("dd", key="shared.jpg", source="traps"),
        photo("ee", None, "unreadable", group=None),
    ]
    workspace.write(workspace.manifest, parquet.to_bytes(rows, MANIFEST))
    return workspace


def apply(workspace, text, encoding="utf-8"):
    sheet = workspace.root / "sheet.csv"
    sheet.write_bytes(text.encode(encoding))
    return decide_from_sheet(workspace, sheet, "a curator")


def logged(workspace):
    return [(d.id, d.action, d.label) for d in read_decisions(workspace)]


def test_a_sheet_is_read_however_it_was_saved_and_counts_once(workspace):
    text = "Monday's review\r\n\r\nKey;Source;Action;Label\r\nmoth/cafe\u0301.jpg;;Relabel;001\r\n"
    text += ";;;\r\nshared.jpg;traps; REJECT ;\r\nshared.jpg;uploads;;\r\n"
    assert apply(workspace, text, "utf-16") == [
        "Saved: 1 relabel, 1 reject. The next run applies them.",
        "Rows without an action: 1.",
        "'001' is a new class.",
    ]
    assert apply(workspace, text)[0] == "That changes nothing."
    assert logged(workspace) == [("aa", "relabel", "001"), ("dd", "reject", None)]


def test_a_likely_misspelling_is_pointed_out(workspace):
    assert "If you meant 'beetle'" in apply(workspace, "id,action,label\nAA.jpg,relabel,betle")[-1]


@pytest.mark.parametrize(
    ("row", "fault"),
    [
        ("zz,,reject,", "row 3 has the unknown id 'zz'"),
        (",nowhere.jpg,reject,", "row 3 has the unknown key"),
        (",,reject,", "row 3 has neither"),
        ("cc,,delete,", "row 3 has the unknown action 'delete'"),
        ("cc,,,moth", "row 3 has a label but no action"),
        ("cc,,relabel,", "row 3 needs a label"),
        ("cc,,confirm,moth", "row 3 confirms 'moth', but the photo is labelled 'beetle'"),
        (",shared.jpg,reject,", r"row 3 has a key of several photos; give the id cc .* or dd"),
        ("cc,twice.jpg,reject,", "row 3 has a key that is not its id's"),
        (",twice.jpg,not a copy,", "row 3 has the very same bytes"),
        ("ee,,reject,", "row 3 is not a readable photo"),
        ("bb,,relabel,beetle", "row 2 and row 3 are the same photograph"),
    ],
)
def test_one_bad_row_is_named_and_nothing_is_applied(workspace, row, fault):
    with pytest.raises(PestlineError, match=fault):
        apply(workspace, f"id,key,action,label\naa,,relabel,hopper\n{row}\n")
    assert logged(workspace) == []


def test_every_kind_of_decision_reaches_the_manifest(site):
    site.upload_insects(BEETLE, range(3))
    site.upload("other/half.jpg", as_jpeg(draw_insect(BEETLE, 0, (320, 240)).reduce(2)))
    site.upload(f"{BEETLE}/half.jpg", as_jpeg(draw_insect(BEETLE, 1, (320, 240)).reduce(2)))
    site.upload(f"{MOTH}/blank.jpg", as_jpeg(Image.new("RGB", (320, 240))))
    site.upload("unlabelled/new.jpg", insect(9, MOTH))
    keys = [f"{BEETLE}/0.jpg", f"{BEETLE}/half.jpg", f"{MOTH}/blank.jpg", "unlabelled/new.jpg"]
    assert site.assemble().status[keys].tolist() == ["conflict", "copy", "rejected", "unlabelled"]

    rows = [f"other/half.jpg,confirm,{BEETLE}", f"{keys[1]},restore", f"{keys[2]},restore"]
    rows += [f"{keys[3]},relabel,{MOTH}", f"{BEETLE}/2.jpg,reject"]
    (site.root / "sheet.csv").write_text("\n".join(["key,action,label", *rows]))
    site.pestline("decide", "sheet.csv", "--who", "a curator")

    manifest = site.assemble()
    assert set(manifest.status[keys]) == {"waiting"}
    assert manifest.label[keys].tolist() == [BEETLE, BEETLE, MOTH, MOTH]
    assert manifest.reason[f"{BEETLE}/2.jpg"] == "rejected by a curator"
