import openpyxl
import pytest
from PIL import Image

from pestline.demo.insects import as_jpeg, draw_insect
from pipeline.dataset.decisions import read_decisions
from pipeline.dataset.manifest import MANIFEST
from pipeline.errors import PestlineError
from pipeline.formats import parquet
from pipeline.workspace.paths import Workspace
from quality.review.sheets.deciding import Order, carry_out
from testbed.site import BEETLE, MOTH, Site, insect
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
    return carry_out(workspace, Order("a curator", sheet))


def logged(workspace):
    return [(d.id, d.action, d.label) for d in read_decisions(workspace)]


def test_a_sheet_is_read_however_it_was_saved_and_counts_once(workspace):
    text = "Monday's review\r\n\r\nKey;Source;Action;Label\r\nmoth/cafe\u0301.jpg;;Relabel;001\r\n"
    text += ";;;\r\nshared.jpg;traps; REJECT ;\r\nshared.jpg;uploads;;\r\n"
    assert apply(workspace, text, "utf-16") == [
        "Saved: relabel 1 photo as 001, reject 1 photo. The next run applies that.",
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
        ("ee,,reject,", "row 3 has the unknown id 'ee', which is no readable photo's"),
        ("bb,,relabel,beetle", "row 2 and row 3 are the same photograph"),
    ],
)
def test_one_bad_row_is_named_and_nothing_is_applied(workspace, row, fault):
    with pytest.raises(PestlineError, match=fault):
        apply(workspace, f"id,key,action,label\naa,,relabel,hopper\n{row}\n")
    assert logged(workspace) == []


@pytest.mark.parametrize("key", ["bb.jpg", "twice.jpg"])
def test_a_row_that_rejects_a_copy_names_the_original_and_leaves_it(workspace, key):
    with pytest.raises(PestlineError, match="row 2 is left out already, as a copy of 'moth/caf"):
        apply(workspace, f"key,action\n{key},reject\n")


def test_a_workbook_has_pictures_and_comes_back_changed_in_a_few_rows(site):
    site.upload_insects(BEETLE, range(4), folder="=1+1")
    site.upload_insects(MOTH, [9])
    site.assemble()
    path = site.root / "queue.xlsx"
    site.pestline("sheet", "waiting", path)
    assert "exists" in site.pestline("sheet", "waiting", path, fails=True).stderr
    assert carry_out(site.workspace, Order("a", path))[0] == "That changes nothing."

    book = openpyxl.load_workbook(path)
    rows = [dict(zip((c.value for c in book.active[1]), row, strict=True)) for row in book.active]
    assert len(book.active._images) == 5
    assert {row["file"].data_type for row in rows} == {"s"}
    assert [cell.value for cell in book["Classes"]["A"]] == ["=1+1", MOTH]
    rows[2]["new label"].value, rows[3]["action"].value = MOTH, "reject"
    book.save(path)
    carry_out(site.workspace, Order("a", path))
    assert logged(site.workspace) == [
        (rows[2]["id"].value, "relabel", MOTH),
        (rows[3]["id"].value, "reject", None),
    ]

    book = openpyxl.load_workbook(path)
    book.active[rows[2]["new label"].coordinate] = None
    book.active[rows[2]["action"].coordinate] = "confirm"
    book.save(path)
    with pytest.raises(PestlineError, match="row 3 was labelled '=1\\+1' when the sheet was made"):
        carry_out(site.workspace, Order("b", path))


def test_a_traps_mislabelled_week_is_tried_relabelled_and_undone(site):
    site = Site.create(site.root.with_name("traps"), layout="{device}/{label}/*")
    for number, (trap, day) in enumerate([(1, 1), (1, 2), (1, 8), (1, 9), (2, 3)]):
        site.upload(f"trap{trap}/{BEETLE}/202506{day:02}_220000.jpg", insect(number))
    site.assemble()
    week = "--device", "trap1", "--since", "2025-06-02", "--until", "2025-06-08"

    tried = site.pestline("decide", *week, "--relabel", MOTH, "--dry-run").stdout
    assert f"This would relabel 2 photos as {MOTH}" in tried
    assert logged(site.workspace) == []
    site.pestline("decide", *week, "--relabel", MOTH)
    assert site.assemble().label.tolist() == [BEETLE, MOTH, MOTH, BEETLE, BEETLE]
    assert "Undone: relabel 2 photos" in site.pestline("decide", "--undo").stdout
    assert set(site.assemble().label) == {BEETLE}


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
