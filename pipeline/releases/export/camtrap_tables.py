"""Camtrap DP's three tables. `files` are surveyed ones, each with its `utc` and `timestamp`."""

import mimetypes
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pandas as pd

from pipeline.dataset.devices import Devices
from pipeline.dataset.key_parts import names_of
from pipeline.formats.spreadsheet import write_rows
from pipeline.photos.boxes import UNIDENTIFIED
from pipeline.sightings.individuals import Census
from pipeline.sightings.tables import CURATOR, SOURCE

# The standard wants all of them, in this order.
COLUMNS = {
    "deployments": """deploymentID locationID locationName latitude longitude coordinateUncertainty
        deploymentStart deploymentEnd setupBy cameraID cameraModel cameraDelay cameraHeight
        cameraDepth cameraTilt cameraHeading detectionDistance timestampIssues baitUse featureType
        habitat deploymentGroups deploymentTags deploymentComments""",
    "media": """mediaID deploymentID captureMethod timestamp filePath filePublic fileName
        fileMediatype exifData favorite mediaComments""",
    "observations": """observationID deploymentID mediaID eventID eventStart eventEnd
        observationLevel observationType cameraSetupType scientificName count lifeStage sex behavior
        individualID individualPositionRadius individualPositionAngle individualSpeed bboxX bboxY
        bboxWidth bboxHeight classificationMethod classifiedBy classificationTimestamp
        classificationProbability observationTags observationComments""",
}


def write(folder: Path, name: str, parts: Iterable[pd.DataFrame]) -> None:
    columns = COLUMNS[name].split()
    with (folder / f"{name}.csv").open("wb") as file:
        file.write(write_rows([columns]))
        for part in parts:
            rows = part.reindex(columns=columns).astype(object)
            file.write(write_rows(rows.where(rows.notna(), None).itertuples(index=False)))


def deployments(files: pd.DataFrame, devices: Devices) -> pd.DataFrame:
    """One for each device."""
    times = files.sort_values("utc").groupby("device").timestamp
    rows = times.agg(deploymentStart="first", deploymentEnd="last")
    own = [devices.get(name) for name in rows.index]
    rows[["latitude", "longitude"]] = [device.position for device in own]
    return rows.assign(
        deploymentID=_deployment(rows.index.to_series()),
        cameraID=rows.index,
        locationName=[device.site for device in own],
        deploymentComments="It starts and ends with its first and last file.",
    )


def media(files: pd.DataFrame, uris: Mapping[str, str]) -> pd.DataFrame:
    """A file in a folder has a path below its source's name, as the standard takes no other."""
    files = files.sort_values(["device", "utc"])
    tops = {name: uri.rstrip("/") if "://" in uri else name for name, uri in uris.items()}
    paths = files.source.map(tops) + "/" + files.key
    return files.assign(
        mediaID=files.index,
        deploymentID=_deployment(files.device),
        filePath=paths.str.replace(
            r"^[./~]|(?<=\.)\.|\n", lambda m: f"%{ord(m[0]):02X}", regex=True
        ),
        filePublic="false",
        fileName=names_of(files.key),
        fileMediatype=[_media_type(key) for key in files.key],
    )


def observations(census: Census, files: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """Each sighting, then each individual as an event. Only events may be added up."""
    spans, with_insects = [], set()
    for rows in census.sightings(files.index):
        if rows.empty:
            continue
        rows = rows.join(files[["utc", "timestamp", "width", "height"]], on="photo")
        with_insects.update(rows.photo.unique())
        spans.append(_ends(rows))
        yield _named(rows, census).assign(
            observationID=rows.photo.str[:16]
            + "-"
            + rows.groupby("photo").cumcount().astype("str"),
            mediaID=rows.photo,
            eventStart=rows.timestamp,
            eventEnd=rows.timestamp,
            observationLevel="media",
            bboxX=(rows.left / rows.width).clip(0, 1).round(6),
            bboxY=(rows.top / rows.height).clip(0, 1).round(6),
            bboxWidth=((rows.right - rows.left) / rows.width).clip(1e-6, 1).round(6),
            bboxHeight=((rows.bottom - rows.top) / rows.height).clip(1e-6, 1).round(6),
        )
    empty = files[files.is_frame & ~files.index.isin(with_insects)]
    yield empty.assign(
        observationID=empty.index.str[:16] + "-blank",
        deploymentID=_deployment(empty.device),
        mediaID=empty.index,
        eventStart=empty.timestamp,
        eventEnd=empty.timestamp,
        observationLevel="media",
        observationType="blank",
        **_classified(empty.found_by),
    )
    if spans:
        times = _ends(pd.concat(spans)).groupby("track").timestamp
        events = times.agg(eventStart="first", eventEnd="last").join(census.individuals)
        events = events.join(files.found_by, on="first", how="inner").reset_index()
        yield _named(events, census).assign(observationID=events.track, observationLevel="event")


def _ends(sightings: pd.DataFrame) -> pd.DataFrame:
    """Each track's first and last."""
    rows = sightings[["track", "utc", "timestamp"]].sort_values("utc")
    return rows[~(rows.track.duplicated() & rows.track.duplicated(keep="last"))]


def _named(rows: pd.DataFrame, census: Census) -> pd.DataFrame:
    label = rows.label.mask(rows.label == UNIDENTIFIED)
    names = {name: census.taxonomy.taxon(name).scientific_name for name in label.dropna().unique()}
    return rows.assign(
        deploymentID=_deployment(rows.device),
        eventID=rows.track,
        observationType="animal",
        scientificName=label.map(names),
        count=1,
        classificationProbability=rows.confidence.astype(float).round(3).where(label.notna()),
        observationTags="label:" + label.str.replace("|", " "),
        **_classified(rows.labelled_by.fillna(rows.found_by)),
    )


def _classified(by: pd.Series) -> dict[str, pd.Series]:
    """Whether a source's labels are a person's is not known."""
    method = pd.Series(np.where(by == CURATOR, "human", "machine"), by.index)
    return {
        "classificationMethod": method.mask(by.isna() | (by == SOURCE)),
        "classifiedBy": by.where(by.isin([SOURCE, CURATOR]), "pestline " + by),
    }


def _deployment(devices: pd.Series) -> pd.Series:
    """With a prefix, since the standard reads a bare `NA` as no value."""
    return "device-" + devices.map(quote).astype("str")


def _media_type(key: str) -> str:
    known = mimetypes.guess_type(f"photo{Path(key).suffix}", strict=False)[0] or ""
    return known if known.startswith("image/") else "image/*"
