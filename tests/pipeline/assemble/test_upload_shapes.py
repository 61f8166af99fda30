"""Whole uploads, in the shapes that people and their tools give them."""

import json
from itertools import count, product

import pytest

from pestline.demo.insects import as_jpeg, draw_insect
from testbed.files import workbook, zipped, zipped_by_macos
from testbed.site import BEETLE, insect

SPLITS = {"train": "train", "valid": "val", "test": "test"}
VOC = "<annotation><object><name>aphid</name></object></annotation>"
COCO = {
    "images": [{"id": 7, "file_name": "p0.jpg"}],
    "categories": [{"id": 0, "name": "pests"}, {"id": 1, "name": "aphid"}],
    "annotations": [{"image_id": 7, "category_id": 1}],
}


def upload(site, *keys, **files):
    for seed, key in enumerate(keys):
        site.upload(key, insect(seed))
    for key, data in files.items():
        site.upload(key, data)


def labels(site):
    return site.assemble().label.dropna().to_dict()


@pytest.mark.parametrize("layout", ["{label}", "*/{label}", "{split}/{label}"])
def test_given_splits_are_kept_and_a_group_that_spans_them_leaves_the_later(site, layout):
    site.set_params(sources={"uploads": {"uri": "uploads", "layout": layout}})
    given = {f"{name}/aphid/{n}.jpg": SPLITS[name] for name, n in product(SPLITS, range(5))}
    upload(site, *given)
    wide = draw_insect(BEETLE, 99, (900, 500))
    site.upload("train/aphid/left.jpg", as_jpeg(wide.crop((0, 0, 600, 500))))
    site.upload("test/aphid/right.jpg", as_jpeg(wide.crop((300, 0, 900, 500))))
    site.upload("test/aphid/larger.jpg", as_jpeg(draw_insect(BEETLE, 0, (320, 240)), quality=99))

    manifest = site.assemble()

    assert set(manifest.label) == {"aphid"}
    included = manifest[manifest.status == "included"]
    assert included.split.to_dict() == given | {"train/aphid/left.jpg": "train"}
    assert manifest.status[["test/aphid/right.jpg", "test/aphid/larger.jpg"]].tolist() == [
        "retired",
        "copy",
    ]


@pytest.mark.parametrize(
    ("photo", "files"),
    [
        (
            "train/images/p0.jpg",
            {"train/labels/p0.txt": "1 .5 .5 .8 .8\n", "data.yaml": "names: [weevil, aphid]"},
        ),
        (
            "images/val/p0.jpg",
            {"labels/val/p0.txt": "0 .5 .5 .8 .8\n", "classes.txt": "aphid\nweevil\n"},
        ),
        ("train/p0.jpg", {"train/_annotations.coco.json": json.dumps(COCO)}),
        ("JPEGImages/p0.jpg", {"Annotations/p0.xml": VOC}),
        ("photos/p0.jpg", {"labels.xlsx": workbook([("File", "Label"), ("p0.jpg", "aphid")])}),
        ("photos/12.jpg", {"labels.xlsx": workbook([("Image ID", "Label"), (12, "aphid")])}),
        ("images/p0.jpg", {"labels.csv": "file,label\np0,aphid\n"}),
        ("images/p0_jpg.rf." + "0a" * 16 + ".jpg", {"labels.csv": "file,label\np0.jpg,aphid\n"}),
        ("images/p0.jpg", {"labels.csv": "image,label\n/data/upload/3/8f2a61bc-p0.jpg,aphid\n"}),
    ],
    ids=lambda value: value if isinstance(value, str) else min(value),
)
def test_a_table_or_an_annotation_labels_the_photo_that_it_means(site, photo, files):
    upload(site, photo, **files)
    assert labels(site) == {photo: "aphid"}


def test_boxes_that_say_only_insect_leave_a_folders_label_and_give_none(site):
    vague = VOC.replace("aphid", "Insects")
    upload(site, "moth/a.jpg", "train/b.jpg", **{"moth/a.xml": vague, "train/b.xml": vague})
    manifest = site.assemble()
    assert manifest.label.dropna().to_dict() == {"moth/a.jpg": "moth"}
    assert "'Insects' reads as no identification" in manifest.reason["train/b.jpg"]


def test_a_path_in_a_second_column_tells_two_cards_apart(site):
    table = "File,RelativePath,Species\nIMG_0001.JPG,north\\card 1,aphid\nIMG_0001.JPG,south,fly\n"
    upload(site, "north/card 1/IMG_0001.JPG", "south/IMG_0001.JPG", **{"timelapse.csv": table})
    assert list(labels(site).values()) == ["aphid", "fly"]


def test_taxonomic_columns_give_genus_and_species(site):
    table = (
        "file,class,order,family,genus,species\n"
        "a.jpg,Insecta,Lepidoptera,Crambidae,Chilo,suppressalis\n"
        "b.jpg,Insecta,Lepidoptera,Crambidae,Chilo,sp.\n"
    )
    upload(site, "Chilo suppressalis/a.jpg", "photos/b.jpg", **{"labels.csv": table})
    assert labels(site) == {"Chilo suppressalis/a.jpg": "Chilo suppressalis"}


def test_a_table_that_matches_no_photo_leaves_no_guess_and_is_flagged(site):
    upload(site, "Feld Nord/a.jpg", **{"labels.csv": "file,label\nother.jpg,aphid\n"})
    manifest = site.assemble()
    assert manifest.status["Feld Nord/a.jpg"] == "unlabelled"
    assert "labels.csv may be meant to label it" in manifest.reason["Feld Nord/a.jpg"]
    assert set(manifest["flags"]) == {"unclear"}


def test_such_a_table_casts_no_doubt_on_photos_elsewhere(site):
    upload(site, "photos/a.jpg", "moth/b.jpg", **{"photos/t.csv": "file,label\nc.jpg,aphid\n"})
    assert labels(site) == {"moth/b.jpg": "moth"}


def test_a_cell_with_no_label_or_with_two_gives_no_class(site):
    table = 'file,label\na.jpg,NA\nb.jpg,"aphid, weevil"\nc.jpg,Insecta\n'
    upload(site, "a.jpg", "b.jpg", "c.jpg", **{"labels.csv": table})
    manifest = site.assemble()
    assert manifest.status.tolist()[:3] == ["unlabelled", "conflict", "unlabelled"]

    site.workspace.taxonomy.write_text('class\nNA\n"aphid, weevil"\nInsecta\n')
    assert list(labels(site).values()) == ["NA", "aphid, weevil", "Insecta"]


def test_punctuation_an_author_and_a_zip_from_macos_make_no_second_class(site):
    names = ["Chilo suppressalis", "Chilo suppressalis (Walker, 1863)", "chilo-suppressalis."]
    upload(site, "Chilo suppressalis/0.jpg", *(f"{n}/a.jpg" for n in [*names, "Blattläuse"]))
    site.upload("mac.zip", zipped_by_macos("Blattla\u0308use/b.jpg", insect(50)))
    assert set(labels(site).values()) == {"Chilo suppressalis", "Blattläuse"}


def test_a_zip_of_one_folder_gives_the_classes_in_it(site):
    seeds = count()
    photos = {f"June survey/{name}/a.jpg": insect(next(seeds)) for name in ("aphid", "weevil")}
    site.upload("June survey.zip", zipped(photos))
    assert list(labels(site).values()) == ["aphid", "weevil"]


def test_a_renamed_source_takes_its_corrected_table(site):
    upload(site, "a.jpg", **{"labels.csv": "file,label\na.jpg,aphid\n"})
    site.assemble()
    site.edit(site.workspace.params, "  uploads:", "  partner:")
    site.assemble()
    site.upload("labels.csv", "file,label\na.jpg,weevil\n")
    assert set(site.assemble().label.dropna()) == {"weevil"}


def test_a_file_that_was_moved_takes_its_new_folders_label_and_one_that_was_copied_conflicts(site):
    upload(site, "aphid/moved.jpg", "aphid/copied.jpg")
    site.assemble()
    upload(site, "weevil/moved.jpg", "weevil/copied.jpg")
    (site.uploads / "aphid/moved.jpg").unlink()
    manifest = site.assemble()
    assert set(manifest.label[["aphid/moved.jpg", "weevil/moved.jpg"]]) == {"weevil"}
    assert manifest.status["aphid/copied.jpg"] == "conflict"


def test_a_real_yolo_folder_gives_its_own_class(site, real_data):
    folder = real_data / "frames" / "whitefly"
    site.set_params(sources={"uploads": {"uri": str(folder)}})
    photos = site.assemble().dropna(subset="group")
    assert set(photos.status[photos.crop_of.isna()]) == {"frame", "copy"}
    assert set(photos.label[photos.crop_of.notna()]) == {"whitefly"}
