"""Every member of an archive has a row."""

import tarfile
from io import BytesIO

from testbed.files import tarred, zipped_with_deflate64
from testbed.site import insect


def test_a_damaged_header_loses_only_its_own_file_and_that_has_a_row(site):
    data = bytearray(tarred({f"moth/{n}.jpg": insect(n) for n in range(3)}))
    with tarfile.open(fileobj=BytesIO(data)) as archive:
        at = archive.getmember("moth/1.jpg").offset
    data[at : at + 200] = b"?" * 200
    site.upload("a.tar", bytes(data))

    manifest = site.assemble()

    assert manifest.index[manifest.status == "waiting"].tolist() == [
        "a.tar/moth/0.jpg",
        "a.tar/moth/2.jpg",
    ]
    assert "header" in manifest.reason[manifest.status == "unreadable"].item()


def test_links_have_rows_and_a_first_name_may_look_like_a_zip(site):
    files = {"PK moth/a.jpg": insect(1), "PK moth/b.jpg": "PK moth/a.jpg", "PK moth/c.jpg": "gone"}
    site.upload("a.tar", tarred(files))
    statuses = site.assemble().status
    assert statuses[[f"a.tar/{name}" for name in files]].tolist() == [
        "waiting",
        "copy",
        "unreadable",
    ]


def test_a_zip_as_windows_writes_it_past_2_gb_is_read(site):
    site.upload("a.zip", zipped_with_deflate64("moth/a.jpg", insect(1)))
    assert site.assemble().status["a.zip/moth/a.jpg"] == "waiting"
