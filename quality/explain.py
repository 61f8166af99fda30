"""`pestline explain`: what became of one file, and why."""

import io
import posixpath
from collections.abc import Iterator
from difflib import get_close_matches
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd
from PIL import Image, ImageDraw, ImageFont, ImageOps

from pipeline.dataset.decisions import read_decisions
from pipeline.dataset.frames import boxes_in
from pipeline.dataset.links import read_links
from pipeline.dataset.manifest import Status, one_row_a_photo, read_manifest
from pipeline.errors import PestlineError
from pipeline.formats.columns import looked_up
from pipeline.formats.prose import count_of, label_counts
from pipeline.photos.boxes import Box
from pipeline.sightings.individuals import Census
from pipeline.sightings.tables import CURATOR, SOURCE
from pipeline.store.index import Store
from pipeline.workspace.paths import Workspace

_LISTED = 8
_SHORTEST_ID = 8
_SIDE, _GAP, _CAPTION = 600, 16, 40


def explain(workspace: Workspace, key: str) -> list[str]:
    """Lines about each file that `key` may mean. For a copy, it also saves a picture."""
    manifest = read_manifest(workspace.manifest)
    rows = _find(manifest, key)
    census, lines = Census.load(workspace), []
    for row in rows.head(_LISTED).itertuples():
        lines.append(f"{row.source}: {row.key}")
        facts = chain(_facts(workspace, manifest, row), _sightings(census, row))
        lines += [f"  {name:<10} {value}" for name, value in facts]
    if len(rows) > _LISTED:
        lines.append(f"{len(rows) - _LISTED:,} more files match: give the whole key to see one.")
    return lines


def _find(manifest: pd.DataFrame, key: str) -> pd.DataFrame:
    """By the whole key, by its end, by a path or URI that ends in it, or by the start of an id."""
    keys, parts = manifest.key, key.split("/")
    ends = ["/".join(parts[start:]) for start in range(1, len(parts))]
    tries = [keys == key, keys.str.endswith(f"/{key}"), *(keys == end for end in ends)]
    if len(key) >= _SHORTEST_ID:
        tries.append(manifest.id.str.startswith(key))
    for found in tries:
        if found.any():
            return manifest[found]
    name = posixpath.basename(key)
    close = get_close_matches(
        key, keys[keys.str.contains(name[:3], regex=False)].head(20_000), 1, 0.8
    )
    remedy = f"did you mean {close[0]}?" if close else "if it is new, `pestline run` will read it."
    raise PestlineError(f"The manifest has no file {key}: {remedy}")


def _facts(workspace: Workspace, manifest: pd.DataFrame, row: Any) -> Iterator[tuple[str, str]]:
    yield "status", row.status if pd.isna(row.reason) else f"{row.status}: {row.reason}"
    for name in ("label", "split", "flags", "device", "taken", "id"):
        if pd.notna(value := getattr(row, name)):
            yield name, str(value)
    if pd.isna(row.group):
        return
    if pd.notna(row.given_label) and row.given_label != row.label:
        yield "filed as", row.given_label
    yield "original", _size(row)
    if pd.notna(row.crop_of):
        yield "cut from", row.key.rpartition("#")[0]
    if pd.notna(row.boxes):
        labels = label_counts(box.label for box in boxes_in(row.boxes))
        yield "boxes", labels or "none, as it has no insects"
    for decision in read_decisions(workspace):
        if decision.id in (row.id, row.copy_of):
            yield (
                "decision",
                f"{decision.action} {decision.label or ''}".strip() + f", by {decision.who}",
            )
    group = manifest[manifest.group == row.group]
    if row.status == Status.COPY:
        kept = next(one_row_a_photo(group).loc[[row.copy_of]].reset_index().itertuples())
        yield "copy of", f"{kept.key} ({_size(kept)}, {kept.status})"
        yield "picture", str(_side_by_side(workspace, row, kept))
    else:
        yield from _others(workspace, group.drop(row.Index), row)


def _others(workspace: Workspace, group: pd.DataFrame, row: Any) -> Iterator[tuple[str, str]]:
    """Why each of the other files is in this photo's group."""
    links = read_links(workspace.links)
    linked = pd.concat([links.b[links.a == row.id], links.a[links.b == row.id]])
    is_copy = group.copy_of == row.id
    is_linked = group.id.isin(linked) & ~is_copy
    for name, others in (("copy", group[is_copy]), ("relative", group[is_linked])):
        for other in others.head(_LISTED).itertuples():
            differs = pd.notna(other.given_label) and other.given_label != row.given_label
            yield name, f"{other.key}, filed as {other.given_label}" if differs else other.key
        if len(others) > _LISTED:
            yield name, f"and {len(others) - _LISTED:,} more"
    if rest := int((~is_copy & ~is_linked).sum()):
        yield (
            "group",
            f"{rest:,} more share its split, through a frame, a visit, a track or a relative",
        )


def _sightings(census: Census, row: Any) -> Iterator[tuple[str, str]]:
    if row.status == Status.COPY or row.id not in census.survey.used_files.index:
        if row.status == Status.FRAME:
            yield "surveyed", "not yet"
        return
    file, [rows] = census.survey.used_files.loc[row.id], census.sightings([row.id])
    rows = looked_up(rows, census.individuals[["first", "likeliest"]], "track")
    if file.is_frame:
        new = rows.track[rows["first"] == row.id].nunique()
        found = f"{count_of(len(rows), 'sighting')}, {new:,} of them new"
        yield "surveyed", f"for {file.date:%Y-%m-%d}: {found}, by {_who(file.found_by, 'finder')}"
    for one in rows.itertuples():
        place = f"at {Box(one.left, one.top, one.right, one.bottom).place}: " * bool(file.is_frame)
        counted = f"counted on {census.individuals.date[one.track]:%Y-%m-%d}"
        yield "sighting", f"{place}{_name(one)}; track {one.track}, {counted}"


def _name(sighting: Any) -> str:
    if pd.isna(sighting.likeliest):
        return "not identified"
    by = _who(sighting.labelled_by, "model")
    if sighting.unknown:
        return f"unknown to {by}"
    if pd.isna(sighting.confidence):
        return f"{sighting.label}, by {by}"
    doubt = "" if sighting.sure else ", unsure"
    return f"{sighting.label} ({sighting.confidence:.0%}{doubt}), by {by}"


def _who(by: str, kind: str) -> str:
    return {SOURCE: "its source", CURATOR: "a curator", "contrast": by}.get(by, f"{kind} {by}")


def _size(row: Any) -> str:
    return f"{row.original_width:.0f}×{row.original_height:.0f}"


def _side_by_side(workspace: Workspace, copy: Any, kept: Any) -> Path:
    sheet = Image.new("RGB", (2 * _SIDE + 3 * _GAP, _SIDE + _CAPTION + _GAP), "white")
    places = Store(workspace.store).locate([copy.id, kept.id])
    captions = f"Dropped: {_size(copy)}", f"Kept: {_size(kept)}"
    for left, place, caption in zip((_GAP, _SIDE + 2 * _GAP), places, captions, strict=True):
        photo = ImageOps.pad(place.load().content(), (_SIDE, _SIDE), color="whitesmoke")
        sheet.paste(photo, (left, _CAPTION))
        text = caption.replace("×", " x ")  # Pillow's own font has no such sign.
        ImageDraw.Draw(sheet).text((left, 10), text, "black", ImageFont.load_default(20))
    picture = io.BytesIO()
    sheet.save(picture, "JPEG", quality=90)
    path = workspace.explanations / f"{copy.id[:16]}.jpg"
    workspace.write(path, picture.getvalue())
    return path
