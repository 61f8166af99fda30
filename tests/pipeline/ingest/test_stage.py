import hashlib
import io
import os
import shutil
import tarfile
import zipfile

import pytest
from PIL import ExifTags, Image, ImageEnhance, ImageFilter

from pestline.demo.insects import as_jpeg, draw_insect
from pipeline.errors import PestlineError
from pipeline.store.index import Store
from testbed.files import zipped
from testbed.site import BEETLE, MOTH, insect


def stored(site, id_):
    return Store(site.workspace.store).locate([id_])[0].load()


def test_a_photo_is_padded_to_size_and_never_stretched(site):
    site.set_params(ingest={"size": 1000})
    site.upload("beetle/a.jpg", insect(1))
    row = site.assemble().loc["beetle/a.jpg"]

    photo = stored(site, row.id)
    assert row.id == hashlib.sha256(insect(1)).hexdigest()
    assert Image.open(io.BytesIO(photo.jpeg)).size == (1000, 1000)
    assert photo.box == (0, 124, 1000, 874)
    with tarfile.open(next(site.workspace.store.glob("*.tar"))) as shard:
        assert shard.extractfile(f"{row.id}.jpg").read() == photo.jpeg


def test_the_shards_are_the_same_for_any_number_of_workers(site, tmp_path):
    site.upload_insects(BEETLE, range(60))
    shards = []
    for processes in (1, 3):
        copy = site.copy(tmp_path / str(processes))
        copy.set_params(workers={"processes": processes})
        copy.assemble()
        shards.append([path.read_bytes() for path in copy.workspace.store.glob("*.tar")])
    assert len(shards[0]) == 1
    assert shards[0] == shards[1]


def test_every_file_has_a_row_and_a_reason(site):
    expected = {
        "beetle/photo.txt": (insect(1), "waiting", "2/12"),
        "beetle/photo.CSV": (insect(2), "waiting", "2/12"),
        "beetle/cut.jpg": (insect(3)[:3000], "unreadable", "cut short"),
        "beetle/empty.jpg": (b"", "unreadable", "empty"),
        "beetle/page.jpg": (b"<html>", "unreadable", "not a photo"),
        "beetle/notes.txt": (b"rain", "ignored", "not a photo"),
        "beetle/weather.csv": (b"time,rain\n1,2\n", "ignored", "not a label table"),
        "beetle/.DS_Store": (b"x", "ignored", "system file"),
        "beetle/blank.jpg": (as_jpeg(Image.new("RGB", (99, 99), "white")), "rejected", "blank"),
        "beetle/tiny.jpg": (as_jpeg(draw_insect(BEETLE, 4).reduce(20)), "rejected", "tiny: 24×18"),
        "beetle/cut.zip": (zipped({"a.jpg": insect(5)})[:-40], "unreadable", "cut short"),
        "beetle/bomb.zip": (
            zipped(dict.fromkeys("abc", bytes(70 * 10**6)), zipfile.ZIP_DEFLATED),
            "unreadable",
            "limit of 100 times its size",
        ),
        "beetle/huge.jpg": (b"", "unreadable", "limit of 200 MB"),
        "Unknown/a.jpg": (insect(6), "unlabelled", "labels it"),
        "loose.jpg": (insect(7), "unlabelled", "labels it"),
    }
    for key, (data, _, _) in expected.items():
        site.upload(key, data)
    os.truncate(site.uploads / "beetle/huge.jpg", 201 * 10**6)

    manifest = site.assemble()

    assert manifest.status.to_dict() == {key: status for key, (_, status, _) in expected.items()}
    for key, (_, _, reason) in expected.items():
        assert reason in manifest.reason[key]


@pytest.mark.parametrize("key", ["empty.jpg", "labels.csv"])
def test_a_source_without_one_readable_photo_assembles(site, key):
    site.upload(key, "file,label\n")
    assert site.assemble().reason.notna().to_dict() == {key: True}


def test_poor_photos_are_flagged_but_kept(site):
    sheet = Image.new("RGB", (1600, 1200), (200, 200, 190))
    sheet.paste((40, 30, 20), (800, 600, 830, 612))
    pictures = {
        "dark": ImageEnhance.Brightness(draw_insect(BEETLE, 1)).enhance(0.15),
        "overexposed": draw_insect(BEETLE, 2).point(lambda level: 160 + level * 1.5),
        "blurred": draw_insect(BEETLE, 3).filter(ImageFilter.GaussianBlur(6)),
        "fine": draw_insect(BEETLE, 4),
        "one small insect": sheet,
    }
    for name, picture in pictures.items():
        site.upload(f"beetle/{name}", as_jpeg(picture))
    manifest = site.assemble()
    assert set(manifest.status) == {"waiting"}
    assert manifest["flags"].dropna().to_dict() == {
        f"beetle/{name}": name for name in ("dark", "overexposed", "blurred")
    }


def test_gps_and_serial_numbers_are_stored_nowhere(site):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSAreaInformation] = b"SECRET-PLACE"
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.BodySerialNumber] = "SECRET-SERIAL"
    buffer = io.BytesIO()
    draw_insect(BEETLE, 1).save(buffer, "JPEG", exif=exif, comment="SECRET", xmp=b"SECRET")
    site.upload("a.jpg", buffer.getvalue())
    site.upload("labels.csv", "file,label,latitude\na.jpg,beetle,SECRET\n")

    manifest = site.assemble()

    assert manifest.label["a.jpg"] == "beetle"
    assert b"SECRET" not in b"".join(
        path.read_bytes() for path in site.workspace.store.glob("*.tar")
    )
    assert "SECRET" not in Store(site.workspace.store).index.to_csv() + manifest.to_csv()


def test_an_overwritten_key_keeps_both_photos_and_a_vanished_file_stays(site):
    site.upload_insects(BEETLE, [1, 2])
    site.upload(f"{BEETLE}/3.jpg", insect(3)[:3000])
    site.assemble()
    site.upload(f"{BEETLE}/1.jpg", insect(11))
    site.upload(f"{BEETLE}/3.jpg", insect(3))
    (site.uploads / BEETLE / "2.jpg").unlink()

    statuses = site.assemble().status.groupby(level=0).agg(sorted).to_dict()

    assert statuses == {
        f"{BEETLE}/1.jpg": ["waiting", "waiting"],
        f"{BEETLE}/2.jpg": ["waiting"],
        f"{BEETLE}/3.jpg": ["unreadable", "waiting"],
    }


def test_a_new_size_redoes_every_photo_even_one_that_left_its_source(site):
    site.upload_insects(BEETLE, range(12))
    before = site.assemble()
    (site.uploads / BEETLE / "0.jpg").unlink()
    site.set_params(ingest={"size": 160, "resize": "fit"})

    after = site.assemble()

    assert set(zip(after.width, after.height, strict=True)) == {(160, 120)}
    assert stored(site, after.id[f"{BEETLE}/0.jpg"]).content().size == (160, 120)
    assert after[["id", "split"]].equals(before[["id", "split"]])
    shards = sorted(site.workspace.store.iterdir())
    site.assemble()
    assert sorted(site.workspace.store.iterdir()) == shards


def test_a_missing_or_suddenly_empty_source_stops_the_run_and_a_removed_one_stays(site, tmp_path):
    site.upload_insects(BEETLE, [1])
    site.assemble()
    shutil.rmtree(site.uploads)
    with pytest.raises(PestlineError, match=r"source folder .*uploads does not exist"):
        site.assemble()
    site.upload(".DS_Store", b"")
    with pytest.raises(PestlineError, match=r"`uploads` .* is suddenly empty"):
        site.assemble()

    site.workspace.params.write_text(f"sources:\n  other:\n    uri: {tmp_path / 'other'}\n")
    (tmp_path / "other").mkdir()
    assert site.assemble().label.to_dict() == {f"{BEETLE}/1.jpg": BEETLE}


def test_insect_detect_crops_are_read_from_their_zip_as_unlabelled_tracks(site):
    site.set_params(dataset={"visit_gap_minutes": 0})

    def crop(second, track):
        return f"insect/cam1_2025-06-01_10-15-{second}-123456_ID{track}_crop.jpg"

    runs = {
        "a": {crop(30, 7): insect(1), crop(31, 7): insect(2), crop(32, 8): insect(3)},
        "b": {crop(40, 7): insect(4)},
    }
    for run, files in runs.items():
        site.upload(f"cam1/2025-06-01/{run}/{run}_crops.zip", zipped(files))
    site.upload(
        "cam1/2025-06-01/a/a_metadata.csv",
        f"label,confidence,track_id,filename\ninsect,0.9,7,{crop(30, 7)}\n",
    )

    manifest = site.assemble()

    crops = manifest[manifest.index.str.endswith("_crop.jpg")]
    assert crops.index[0] == f"cam1/2025-06-01/a/a_crops.zip/{crop(30, 7)}"
    assert (set(crops.status), set(crops.device)) == ({"unlabelled"}, {"cam1"})
    assert crops.group.factorize()[0].tolist() == [0, 0, 1, 2]
    assert "detector's guesses" in manifest.reason["cam1/2025-06-01/a/a_metadata.csv"]


class TestIP102:
    CLASSES = "1  rice leaf roller \t\t\r\n2  alfalfa weevil\t\r\n3  not uploaded\r\n"

    @pytest.fixture
    def files(self, site):
        site.set_params(sources={"uploads": {"uri": "uploads", "kind": "ip102"}})
        return {
            "ip102_v1.1/images/00002.jpg": insect(2),
            "ip102_v1.1/images/00003.jpg": insect(3, MOTH),
            "ip102_v1.1/train.txt": b"00002.jpg 0\n00009.jpg 2\n",
            "ip102_v1.1/val.txt": b"",
            "ip102_v1.1/test.txt": b"00003.jpg 1\r\n",
        }

    @pytest.mark.parametrize("packed", [False, True])
    def test_it_is_labelled_from_its_lists(self, site, files, packed):
        site.upload("classes.txt", self.CLASSES)
        for key, data in files.items():
            site.upload(key, data)
        if packed:
            shutil.make_archive(site.uploads / "ip102_v1.1", "tar", site.uploads, "ip102_v1.1")
            shutil.rmtree(site.uploads / "ip102_v1.1")

        photos = site.assemble().dropna(subset="group")

        prefix = "ip102_v1.1.tar/" if packed else ""
        assert photos[["label", "official_split"]].T.to_dict("list") == {
            f"{prefix}ip102_v1.1/images/00002.jpg": ["rice leaf roller", "train"],
            f"{prefix}ip102_v1.1/images/00003.jpg": ["alfalfa weevil", "test"],
        }

    def test_its_classes_must_be_there_and_distinct(self, site, files):
        for key, data in files.items():
            site.upload(key, data)
        with pytest.raises(PestlineError, match=r"classes\.txt is missing"):
            site.assemble()
        site.upload("classes.txt", "45 alfalfa weevil\n57 alfalfa weevil \n")
        with pytest.raises(PestlineError, match="'alfalfa weevil' as both 45 and 57"):
            site.assemble()
        site.upload("classes.txt", self.CLASSES)
        assert site.assemble().label.nunique() == 2
