import pytest

from pipeline.dataset.devices import Device, Devices, without_devices
from pipeline.errors import PestlineError


def load(tmp_path, text):
    (tmp_path / "devices.csv").write_text(text)
    return Devices.load(tmp_path / "devices.csv")


@pytest.mark.parametrize(
    "text",
    [
        "device,site,latitude,longitude,active\n01,North,-33.5,151.25,no",
        "Trap;Site;Lat;Lon;Active\n1;North;-33,5;151,25;FALSE",
        "device,site,lat,lng,active\n01,North,33.5° S,151.25 E,n",
        "device;site;position;active\n01;North;33°30'S 151°15'0\"E;no",
        'device,site,position,active\n01,North,"-33.5, 151.25",no',
        "device;site;position;active\n01;North;-33,5 151,25;no",
    ],
)
def test_a_row_is_read_as_people_and_spreadsheets_write_it(tmp_path, text):
    device = load(tmp_path, text).get("01")
    assert (device.site, device.position, device.active) == ("North", (-33.5, 151.25), False)


def test_a_device_needs_no_row_and_a_row_no_position(tmp_path):
    devices = load(tmp_path, "device,site,latitude,longitude\ntrap1,North,NA,\n")
    assert (devices.get("Trap1"), devices.get("other")) == (
        Device("trap1", "North"),
        Device("other"),
    )


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("a,151.25,-33.5,,", "row 2 has the latitude '151.25'"),
        ("a,33.5 E,151,,", "row 2 has the latitude '33.5 E'"),
        ("a,33.5,,,", "row 2 has the longitude ''"),
        ("a,,,CEST,", "row 2 has the timezone 'CEST'"),
        ("a,,,,maybe", "row 2 has active 'maybe'"),
        (",1,1,,", "row 2 needs a device"),
        ("a,1,1,,\na,2,2,,", "'a' has two rows that differ"),
    ],
)
def test_a_fault_names_its_row(tmp_path, rows, cause):
    with pytest.raises(PestlineError, match=f"devices.csv: {cause}"):
        load(tmp_path, f"device,latitude,longitude,timezone,active\n{rows}")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_an_erased_device_loses_its_row_and_all_others_stay_as_typed(encoding):
    kept = 'Traps of 2025\r\n\r\ntrap;notes;active\r\n2;"by the\r\ncafé";1\r\n'
    table = kept + '01;"Mrs\nOkafor";1\r\n3;;1\r\n'
    left = without_devices(table.encode(encoding), ["1"])
    assert left.decode("utf-8-sig") == kept + "3;;1\r\n"
