import io

from PIL import ExifTags, Image

from pestline.demo.insects import draw_insect
from testbed.site import BEETLE, insect


def upload_all(site, keys, first_seed=0):
    for seed, key in enumerate(keys, first_seed):
        site.upload(key, insect(seed))


def grouping(manifest, keys):
    return manifest.group[keys].factorize()[0].tolist()


def test_spellings_are_one_class_and_odd_labels_stay_text(site):
    odd = ["1.50", "001", "=SUM(A1)", "<b>", "a/b"]
    upload_all(
        site,
        ["Rice Bug/1.jpg", "Rice Bug/2.jpg", "rice_bug/3.jpg", *(f"{n}.jpg" for n in range(5))],
    )
    site.upload(
        "labels.tsv", "file\tlabel\n" + "".join(f"{n}.jpg\t{x}\n" for n, x in enumerate(odd))
    )
    assert site.assemble().label.dropna().tolist() == [*odd, *["Rice Bug"] * 3]


def test_a_table_labels_photos_that_come_before_or_after_it_and_outranks_folders(site):
    upload_all(site, ["moth/early.jpg", "moth/plain.jpg", "moth/unsure.jpg"])
    site.assemble()
    rows = "EARLY.JPG,fly\nC:\\photos\\moth\\late.jpg,wasp\nplain.jpg,\nunsure.jpg,unknown\n"
    site.upload("moth/labels.csv", f"file,label\n{rows}")
    assert (
        "1 of its rows match no file yet, first row 3" in site.assemble().reason["moth/labels.csv"]
    )
    upload_all(site, ["moth/late.jpg", "other/late.jpg"], 10)

    assert site.assemble().label.dropna().to_dict() == {
        "moth/early.jpg": "fly",
        "moth/late.jpg": "wasp",
        "moth/plain.jpg": "moth",
        "other/late.jpg": "other",
    }


def test_a_name_that_two_folders_hold_labels_neither(site):
    upload_all(site, ["unknown/june/1.jpg", "unknown/july/1.jpg"])
    site.upload("labels.csv", "file,label\n1.jpg,fly\n")
    manifest = site.assemble()
    assert manifest.label.isna().all()
    assert "match several files" in manifest.reason["labels.csv"]


def test_two_tables_that_disagree_make_a_conflict(site):
    upload_all(site, ["a.jpg", "b.jpg"])
    site.upload("one.csv", "file,label\na.jpg,fly\nb.jpg,fly\n")
    site.upload("two.csv", "file,label\na.jpg,wasp\nb.jpg,Fly\n")
    manifest = site.assemble()
    assert manifest.status[["a.jpg", "b.jpg"]].tolist() == ["conflict", "waiting"]
    assert "'wasp'" in manifest.reason["a.jpg"]


def test_an_overwritten_photo_keeps_its_label_and_a_broken_table_replaces_nothing(site):
    site.upload("a.jpg", insect(1))
    site.upload("labels.csv", "file,label\na.jpg,fly\n")
    first = site.assemble().id["a.jpg"]
    site.upload("a.jpg", insect(2))
    site.upload("labels.csv", "file,label\na.jpg,wasp\n")
    site.assemble()
    site.upload("labels.csv", "file,label\na.jpg,bee, or not\n")

    manifest = site.assemble()

    labels = manifest.loc["a.jpg"].set_index("id").label
    assert (labels[first], labels.drop(first).item()) == ("fly", "wasp")
    assert manifest.reason["labels.csv"].str.contains("row 2 has more cells").sum() == 1


def test_late_frames_join_their_visit_across_midnight(site):
    site.set_params(sources={"uploads": {"uri": "uploads", "layout": "{device}/{label}"}})
    keys = ["t1/moth/20240601234500.jpg", "t1/moth/20240602003000.jpg"]
    keys += ["t1/moth/20240602040000.jpg", "t2/moth/20240601234500.jpg"]
    upload_all(site, keys)
    assert grouping(site.assemble(), keys) == [0, 1, 2, 3]
    site.upload("t1/moth/20240602000500.jpg", insect(50))
    assert grouping(site.assemble(), keys) == [0, 0, 1, 2]


def test_time_device_and_track_come_from_exif_and_tables(site):
    for seed, minute in enumerate((10, 12)):
        exif, buffer = Image.Exif(), io.BytesIO()
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = (
            f"2024:06:01 22:{minute}:00"
        )
        draw_insect(BEETLE, seed).save(buffer, "JPEG", exif=exif)
        site.upload(f"moth/exif{seed}.jpg", buffer.getvalue())
    upload_all(site, ["a.jpg", "b.jpg", "c.jpg", "d.jpg"], 10)
    site.upload(
        "labels.csv",
        "file,label,device,time,track\na.jpg,moth,t1,2024-06-01 22:00,\n"
        "b.jpg,moth,t1,2024-06-01 22:05,\nc.jpg,moth,t2,,5\nd.jpg,moth,t2,,5\n",
    )
    manifest = site.assemble()
    keys = ["moth/exif0.jpg", "moth/exif1.jpg", "a.jpg", "b.jpg", "c.jpg", "d.jpg"]
    assert grouping(manifest, keys) == [0, 0, 1, 1, 2, 2]
    assert str(manifest.taken["moth/exif1.jpg"]) == "2024-06-01 22:12:00"


def test_a_wrong_clock_is_flagged_and_still_groups_its_bursts(site):
    days = ("19700101", "20000101", "20990101")
    keys = [f"moth/t1-{day}00000{second}.jpg" for day in days for second in (1, 2)]
    upload_all(site, keys)
    manifest = site.assemble()
    assert (set(manifest["flags"]), set(manifest.status)) == ({"wrong_clock"}, {"waiting"})
    assert grouping(manifest, keys) == [0, 0, 1, 1, 2, 2]
