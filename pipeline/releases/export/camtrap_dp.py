"""The survey as a Camtrap DP package. What the standard needs and nobody has said is left out."""

import json
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, get_args

import pandas as pd

from pipeline.dataset.devices import Devices
from pipeline.errors import PestlineError
from pipeline.formats.columns import among
from pipeline.formats.prose import and_more, count_of
from pipeline.photos.boxes import UNIDENTIFIED
from pipeline.releases.export import camtrap_tables as tables
from pipeline.releases.export.network import CaptureMethod, NetworkParams, SamplingDesign
from pipeline.releases.export.staging import staged_as
from pipeline.sightings.individuals import Census
from pipeline.store.catalogue import read_catalogue
from pipeline.workspace.paths import Workspace

_STANDARD = "https://raw.githubusercontent.com/tdwg/camtrap-dp/1.0.2"
_NEEDED = {
    "title": "the network's name",
    "contact": "a person or an organisation",
    "sampling_design": " or ".join(get_args(SamplingDesign)),
    "capture_method": " or ".join(get_args(CaptureMethod)),
}
_TO_NAME = 8


def export_camtrap_dp(workspace: Workspace, folder: Path) -> list[str]:
    """Returns lines on what was written, and on what it lacks."""
    network, census = NetworkParams.load(workspace), Census.load(workspace)
    devices = Devices.load(workspace.devices)
    files, left_out = _placed(census.survey.used_files, devices, network)
    lacking = [
        f"params.yaml needs `network.{name}`: {what}."
        for name, what in _NEEDED.items()
        if not getattr(network, name)
    ]
    if files.empty:
        lacking += left_out or ["Nothing has been surveyed: run `pestline run`."]
    if lacking:
        raise PestlineError(
            "\n- ".join(["Nothing was written, as Camtrap DP needs more than is known:", *lacking])
        )
    sources = read_catalogue(workspace.store).sources
    deployments = tables.deployments(files, devices)
    media = tables.media(files, {name: source.uri for name, source in sources.items()})
    individuals = census.individuals[among(census.individuals["first"], files.index)]
    labels = sorted(set(individuals.label) - {UNIDENTIFIED})
    names = {label: census.taxonomy.taxon(label).scientific_name for label in labels}
    with staged_as(folder) as staged:
        tables.write(staged, "deployments", [deployments])
        tables.write(staged, "media", [media])
        tables.write(staged, "observations", tables.observations(census, files))
        package = _package(network, deployments, files, set(filter(None, names.values())))
        (staged / "datapackage.json").write_bytes(json.dumps(package, indent=2).encode())
    counted = {"device": len(deployments), "file": len(files), "individual": len(individuals)}
    written = ", ".join(count_of(number, noun) for noun, number in counted.items())
    return [f"Wrote {written} to {folder}.", *left_out, *_notes(names)]


def _placed(
    files: pd.DataFrame, devices: Devices, network: NetworkParams
) -> tuple[pd.DataFrame, list[str]]:
    """Those with a position and a moment, as `utc` and as `timestamp`, and why others lack them."""
    is_timed = files.device.notna() & files.taken.notna() & ~files.wrong_clock
    faults: dict[str, list[str]] = defaultdict(list)
    placed = [files[:0]]
    for name, own in files[is_timed].groupby("device"):
        device = devices.get(str(name))
        zone = device.timezone or network.timezone
        if not device.position:
            faults["no latitude and longitude in devices.csv"].append(str(name))
        if not zone:
            faults["no timezone in devices.csv or `network.timezone`"].append(str(name))
        if not (device.position and zone):
            continue
        local = own.taken.dt.floor("s").dt.tz_localize(zone, ambiguous="NaT", nonexistent="NaT")
        is_timed[own.index] = local.notna()
        stamps = local.dropna().map(pd.Timestamp.isoformat).astype("str")
        placed.append(own.assign(utc=local.dt.tz_convert(UTC), timestamp=stamps)[local.notna()])
    left_out = [
        f"Devices with {fault} are left out: {', '.join(and_more(own[:_TO_NAME], len(own)))}."
        for fault, own in faults.items()
    ]
    if untimed := int((~is_timed).sum()):
        left_out.append(
            f"Left out: {count_of(untimed, 'file')} with no device, no believable time, "
            "or a time in the hour in which clocks change."
        )
    return pd.concat(placed[1:] or placed), left_out


def _package(
    network: NetworkParams, deployments: pd.DataFrame, files: pd.DataFrame, names: set[str]
) -> dict[str, Any]:
    methods, (first, last) = network.capture_method, files.taken.agg(["min", "max"])
    points = deployments[["longitude", "latitude"]].to_numpy().tolist()
    return {
        "profile": f"{_STANDARD}/camtrap-dp-profile.json",
        "created": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}",
        "title": network.title,
        "contributors": [{"title": network.contact, "role": "contact"}],
        "project": {
            "title": network.title,
            "samplingDesign": network.sampling_design,
            "captureMethod": sorted(set(methods)) if isinstance(methods, list) else [methods],
            "individualAnimals": False,  # An insect is known again only while it stays in view.
            "observationLevel": ["media", "event"],
        },
        "spatial": {"type": "MultiPoint", "coordinates": points},
        "temporal": {"start": f"{first:%Y-%m-%d}", "end": f"{last:%Y-%m-%d}"},
        "taxonomic": [{"scientificName": name} for name in sorted(names)],
        "resources": [
            {
                "name": name,
                "path": f"{name}.csv",
                "profile": "tabular-data-resource",
                "format": "csv",
                "mediatype": "text/csv",
                "encoding": "utf-8",
                "schema": f"{_STANDARD}/{name}-table-schema.json",
            }
            for name in tables.COLUMNS
        ],
    }


def _notes(scientific_names: dict[str, str]) -> Iterator[str]:
    if unnamed := [label for label, name in scientific_names.items() if not name]:
        yield (
            "With no scientific_name in taxonomy.csv, these are named only in observationTags: "
            f"{', '.join(and_more(unnamed[:_TO_NAME], len(unnamed)))}."
        )
    yield "It states no licence, and names the files without holding them."
