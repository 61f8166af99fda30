"""A release as plain folders, `<split>/<label>/<id>.jpg`, with a data card."""

import hashlib
import json
import re
from pathlib import Path

import pandas as pd

from pipeline.dataset.manifest import SPLITS, class_counts, included
from pipeline.errors import PestlineError
from pipeline.formats.markdown import escaped
from pipeline.formats.spreadsheet import write_table
from pipeline.releases.export.staging import copy_photos, staged_as
from pipeline.store.index import Store
from pipeline.workspace.paths import Workspace

# What some file system forbids, or a loader takes for a hidden folder.
_UNSAFE = re.compile(r'[%/\\:*?"<>|\x00-\x1f]|^[._]|[. ]$')
_LONGEST_NAME = 200
_COLUMNS = ["id", "label", "split", "group", "source", "key", "device", "flags"]


def export_folders(
    workspace: Workspace, manifest: pd.DataFrame, name: str, folder: Path, official_splits: bool
) -> int:
    """Returns the number of photos."""
    photos = _as_published(manifest) if official_splits else included(manifest)
    if photos.empty:
        raise PestlineError(f"{name} has frames, but no class yet: export it with `--format coco`.")
    folders = {label: folder_name(label) for label in sorted(photos.label.unique())}
    files = photos.split + "/" + photos.label.map(folders) + "/" + photos.id + ".jpg"
    places = Store(workspace.store).locate_released(photos)
    with staged_as(folder) as staged:
        copy_photos(places, files.tolist(), staged)
        rows = photos[_COLUMNS].fillna("").assign(file=files)
        (staged / "photos.csv").write_bytes(write_table(list(rows), rows.itertuples(index=False)))
        labels = {name: label for label, name in folders.items()}
        (staged / "classes.json").write_bytes(json.dumps(labels, indent=1).encode())
        (staged / "README.md").write_bytes(
            _data_card(name, photos, manifest, official_splits).encode()
        )
    return len(photos)


def folder_name(label: str) -> str:
    """The label itself wherever it can be a folder's name; otherwise percent-encoded."""
    name = _UNSAFE.sub(lambda unsafe: f"%{ord(unsafe[0]):02X}", label)
    if len(name.encode()) > _LONGEST_NAME:
        start = name.encode()[: _LONGEST_NAME - 9].decode(errors="ignore")
        return f"{start}-{hashlib.sha256(label.encode()).hexdigest()[:8]}"
    return name


def _as_published(manifest: pd.DataFrame) -> pd.DataFrame:
    """With the sources' own labels and splits, copies and all, as published work uses them."""
    rows = manifest.dropna(subset=["official_split", "given_label", "checksum"])
    if rows.empty:
        raise PestlineError(
            "No photo has an official split: those come from IP102, or a source laid out in splits."
        )
    rows = rows.assign(split=rows.official_split, label=rows.given_label, status="included")
    return rows.drop_duplicates(["split", "label", "id"])


def _data_card(name: str, photos: pd.DataFrame, manifest: pd.DataFrame, official: bool) -> str:
    counts = class_counts(photos)
    sources = photos.groupby(["source", "licence"]).size()
    waiting = class_counts(manifest).waiting
    splits = (
        "These are the sources' own labels and splits, for comparison with published work. They "
        "include copies, also between train and test, so scores on them read high."
        if official
        else "Copies are removed, and photos that may show the same insect share a split."
    )
    lines = [
        f"# Insect pests, {name}",
        f"\n{len(photos):,} photos in {len(counts)} classes, exported by pestline. {splits}",
        "\n`photos.csv` has a row for each photo, and `classes.json` the label of each folder.",
        "\n## Sources\n\n| Source | Photos | Licence |\n|---|--:|---|",
        *(
            f"| {escaped(source)} | {n:,} | {escaped(licence)} |"
            for (source, licence), n in sources.items()
        ),
        "\n## Classes\n\n| Class | train | val | test |\n|---|--:|--:|--:|",
        *(
            f"| {escaped(label)} | {train:,} | {val:,} | {test:,} |"
            for label, train, val, test in counts[list(SPLITS)].itertuples()
        ),
        "\n## The files of this release\n\n| Status | Files |\n|---|--:|",
        *(f"| {status} | {n:,} |" for status, n in manifest.status.value_counts().items()),
    ]
    if waiting.any() and not official:
        names = ", ".join(f"{escaped(label)} ({n})" for label, n in waiting[waiting > 0].items())
        lines.append(f"\nClasses that wait for more photos, and are left out: {names}.")
    return "\n".join(lines) + "\n"
