from datetime import datetime

import pytest

from pipeline.sources.layout import check_layout, litter, read_key


@pytest.mark.parametrize(
    ("name", "device", "taken"),
    [
        ("20220810231507-00-07.jpg", None, datetime(2022, 8, 10, 23, 15, 7)),
        ("84-20220916202959-snapshot.jpg", "84", datetime(2022, 9, 16, 20, 29, 59)),
        ("cam_2024_09_02__02_40_18_HDR0.jpg", "cam", datetime(2024, 9, 2, 2, 40, 18)),
        ("PXL_20240902_024018123.jpg", None, datetime(2024, 9, 2, 2, 40, 18)),
        ("20229999999999.jpg", None, None),
        ("00002.jpg", None, None),
    ],
)
def test_a_name_gives_device_and_time(name, device, taken):
    assert read_key(f"moth/{name}", "{label}")[:3] == ("moth", device, taken)


@pytest.mark.parametrize(
    ("key", "layout", "label", "device"),
    [
        ("t1/moth/june/a.jpg", "{device}/{label}", "moth", "t1"),
        ("t1/a.jpg", "{device}/{label}", None, "t1"),
        ("a.jpg", "{label}", None, None),
        ("sorted/2024/moth/a.jpg", "sorted/*/{label}", "moth", None),
        ("inbox/2024/moth/a.jpg", "sorted/*/{label}", None, None),
        ("batch.zip/moth/a.jpg", "{label}", "moth", None),
        ("moth/batch.zip/a.jpg", "{label}", "moth", None),
    ],
)
def test_the_layout_names_the_leading_folders(key, layout, label, device):
    assert read_key(key, layout)[:2] == (label, device)


@pytest.mark.parametrize("layout", ["{lable}", "{label", "x{label}", "{label}/{label}"])
def test_a_mistyped_layout_is_refused(layout):
    with pytest.raises(ValueError, match=r"\{label\}"):
        check_layout(layout)


@pytest.mark.parametrize(
    "key", ["moth/", "moth_$folder$", ".DS_Store", "moth/._a.jpg", "__MACOSX/a.jpg", "a/Thumbs.db"]
)
def test_litter_is_recognised(key):
    assert litter(key)


def test_a_dot_inside_a_name_is_no_litter():
    assert litter("Chilo sp./a.b.jpg") is None
