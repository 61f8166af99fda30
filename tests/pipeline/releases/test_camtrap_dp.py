import json

import frictionless
import jsonschema
import pandas as pd

from testbed.site import BEETLE
from tests.cards import upload

NETWORK = {
    "title": "Beetles of the north",
    "contact": "The field station",
    "sampling_design": "targeted",
    "capture_method": "timeLapse",
    "timezone": "Europe/Copenhagen",
}


def export(site, **options):
    return site.pestline("export", "out", "--format", "camtrap-dp", **options)


def test_it_says_all_that_it_lacks_and_invents_nothing(outbreak):
    said = export(outbreak, fails=True).stderr
    assert all(f"`network.{name}`" in said for name in NETWORK)
    assert "no latitude and longitude in devices.csv are left out: trap2" in said
    assert not (outbreak.root / "out").exists()

    outbreak.set_params(network=NETWORK)
    said = export(outbreak).stdout

    assert "Wrote 1 device, 5 files, 7 individuals" in said
    assert "no latitude and longitude in devices.csv are left out: trap2" in said
    assert f"only in observationTags: {BEETLE}" in said
    rows = pd.read_csv(outbreak.root / "out/observations.csv")
    assert rows.scientificName.isna().all()
    events = rows[rows.observationLevel == "event"].sort_values("eventStart")
    assert (events["count"].sum(), (rows.observationType == "blank").sum()) == (7, 1)
    assert events[["eventStart", "eventEnd"]].iloc[0].tolist() == [
        "2025-06-01T22:00:00+02:00",
        "2025-06-05T22:00:00+02:00",
    ]


def test_it_is_valid_by_the_standards_own_schemas(outbreak, real_data):
    upload(outbreak, {"03 1200": [20]}, "a..b/NA")
    assert outbreak.survey()["2025-06-03", "NA", "insect"] == 1
    outbreak.set_params(network=NETWORK)
    outbreak.workspace.taxonomy.write_text(f"class,scientific name\n{BEETLE},Lilioceris lilii\n")
    outbreak.workspace.devices.write_text(
        "device,lat,lon,timezone\ntrap1,55,9,\ntrap2,-33.5,-70.6,America/Santiago\nNA,0,0,UTC\n"
    )
    assert "Wrote 3 devices" in export(outbreak).stdout

    standard, folder = real_data / "camtrap-dp", outbreak.root / "out"
    package = json.loads((folder / "datapackage.json").read_text())
    profile = json.loads((standard / "camtrap-dp-profile.json").read_text())
    # Frictionless stands in for the one schema that it refers to by address. The other is GeoJSON.
    del profile["allOf"][0], profile["allOf"][0]["properties"]["spatial"]["$ref"]
    jsonschema.validate(package, profile)
    assert package["taxonomic"] == [{"scientificName": "Lilioceris lilii"}]
    del package["profile"]
    for resource in package["resources"]:
        schema = standard / resource["schema"].rpartition("/")[2]
        resource["schema"] = json.loads(schema.read_text())
    report = frictionless.Package(package, basepath=str(folder)).validate()
    assert report.valid, report.flatten(["type", "message"])
