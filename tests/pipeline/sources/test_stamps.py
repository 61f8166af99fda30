from datetime import datetime

import pytest

from pipeline.sources.capture.stamps import read_stamps


@pytest.mark.parametrize(
    ("name", "device", "taken"),
    [
        ("20220810231507-00-07.jpg", None, datetime(2022, 8, 10, 23, 15, 7)),
        ("84-20220916202959-snapshot.jpg", "84", datetime(2022, 9, 16, 20, 29, 59)),
        ("cam_2024_09_02__02_40_18_HDR0.jpg", "cam", datetime(2024, 9, 2, 2, 40, 18)),
        ("PXL_20240902_024018123.jpg", None, datetime(2024, 9, 2, 2, 40, 18)),
        ("08038ade.2020-07-08_10-48-38.jpg", "08038ade", datetime(2020, 7, 8, 10, 48, 38)),
        ("2025-06-01/22-15-30.jpg", None, datetime(2025, 6, 1, 22, 15, 30)),
    ],
)
def test_a_name_gives_time_and_device(name, device, taken):
    assert read_stamps([f"moth/{name}"])[0][:2] == (taken, device)


@pytest.mark.parametrize("name", ["20229999999999.jpg", "00002.jpg", "20250601_0012.jpg"])
def test_other_numbers_give_neither(name):
    assert read_stamps([f"moth/{name}"]) == [None]


@pytest.mark.parametrize("form", ["%y%m%d_%H%M%S", "%y-%m-%d_%H-%M-%S", "%d.%m.%Y %H.%M.%S"])
def test_a_series_tells_the_order_of_its_dates(form):
    times = [datetime(2025, 6, 1, 22, 15, 0), datetime(2025, 6, 2, 22, 15, 5)]
    stamps = read_stamps([f"trap_{time:{form}}.jpg" for time in times])
    assert [stamp[:2] for stamp in stamps] == [(time, "trap") for time in times]
