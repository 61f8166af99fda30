"""What one source says of its files, through its folders, tables and annotations."""

import math
import posixpath
from collections import defaultdict
from collections.abc import Mapping, Sequence

import pandas as pd

from pipeline.dataset.taxonomy import Taxonomy, is_label
from pipeline.sources import ip102
from pipeline.sources.boxes.annotations import may_be_annotation
from pipeline.sources.boxes.placing import Annotation, shows_a_frame
from pipeline.sources.capture import clocks
from pipeline.sources.claims import Claim
from pipeline.sources.label_tables import is_label_table
from pipeline.sources.labelling import Said, SourceFile, read_source
from pipeline.sources.params import Source
from pipeline.sources.tables import Matches, Note, Table, match_tables
from pipeline.sources.words import names_an_insect
from pipeline.store.records import Kind

Claims = Sequence[tuple[Table, Claim]]


def describe_ip102(
    files: pd.DataFrame, source: Source, tables: Sequence[Table], taxonomy: Taxonomy
) -> list[pd.DataFrame]:
    """Photos from the web: their names and times tell nothing of a device."""
    lists = {t.key: t.claims for t in tables if t.until == math.inf and ip102.is_ip102_table(t.key)}
    listed = ip102.ip102_claims(files.source.iloc[0], lists)
    photos, others = _photos_and_others(files)
    found = [listed.get(posixpath.basename(key), ()) for key in photos.key.tolist()]
    matches = match_tables(ip102.detection_set(tables), photos.key.tolist())
    claims = _claims_on(photos, matches)
    photos = photos.assign(
        labels=[
            tuple(label for label, _ in own)
            or tuple({c.label: None for _, c in boxed if names_an_insect(c.label, taxonomy)})
            for own, boxed in zip(found, claims, strict=True)
        ],
        official_split=[own[0][1] if own else None for own in found],
        annotations=_annotations(photos, source, claims),
    )
    notes = matches.notes | {
        (t.key, t.id): Note("one of IP102's lists") for t in tables if ip102.is_ip102_table(t.key)
    }
    return [photos, _noted(others, notes)]


def describe_uploads(
    files: pd.DataFrame, source: Source, tables: Sequence[Table], taxonomy: Taxonomy
) -> list[pd.DataFrame]:
    photos, others = _photos_and_others(files)
    matches = match_tables(tables, photos.key.tolist())
    claims = _claims_on(photos, matches)
    named = [
        SourceFile(key, night, [claim for _, claim in own])
        for key, night, own in zip(photos.key.tolist(), photos.night.tolist(), claims, strict=True)
    ]
    said = read_source(named, source.layout, taxonomy, matches.unmatched)
    areas = (photos.original_width * photos.original_height).tolist()
    are_frames = [
        source.kind == "frames" or shows_a_frame(file.claims, area, bool(one.labels), taxonomy)
        for file, area, one in zip(named, areas, said, strict=True)
    ]
    said = [
        one._replace(labels=(), doubt=None) if is_frame else one
        for one, is_frame in zip(said, are_frames, strict=True)
    ]
    photos = (
        photos.join(pd.DataFrame(said, photos.index, list(Said._fields)))
        .assign(
            is_frame=are_frames,
            annotations=_annotations(photos, source, claims),
            table_time=[next((c.taken for c in file.claims if c.taken), None) for file in named],
            table_track=[
                next((c.track for c in file.claims if is_label(c.track)), None) for file in named
            ],
        )
        .astype({"device": "str", "table_track": "str"})
    )
    photos = photos.assign(
        **clocks.capture(photos), official_split=photos.split, given_split=photos.split
    )
    return [photos, _noted(others, matches.notes)]


def _photos_and_others(files: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A damaged photo still has a device and a label."""
    broken = files.key[files.kind == Kind.UNREADABLE]
    damaged = [
        at for at, key in broken.items() if not (is_label_table(key) or may_be_annotation(key))
    ]
    is_photo = (files.kind == Kind.PHOTO) | files.index.isin(damaged)
    return files[is_photo], files[~is_photo]


def _noted(others: pd.DataFrame, notes: Mapping[tuple[str, str], Note]) -> pd.DataFrame:
    outdated = Note("an earlier version of a label table")
    own = [
        notes.get((key, id_), outdated)
        if kind == Kind.TABLE
        else Note(reason, kind == Kind.UNREADABLE)
        for key, id_, kind, reason in others[["key", "id", "kind", "reason"]].to_numpy().tolist()
    ]
    others = others.assign(reason=[note.text for note in own])
    is_doubt = others.is_present & pd.Series([note.is_doubt for note in own], others.index, bool)
    return others.assign(doubt=others.reason.where(is_doubt))


def _annotations(photos: pd.DataFrame, source: Source, claims: Sequence[Claims]) -> pd.Series:
    def of_one(name: str, own: Claims) -> list[Annotation] | None:
        by_table = defaultdict(list)
        for table, claim in own:
            if claim.boxes is not None:
                by_table[table.key].append(claim)
        return [
            Annotation(name, key, boxed, source.boxes) for key, boxed in by_table.items()
        ] or None

    found = [
        of_one(name, own) if own else None
        for name, own in zip(photos.source.tolist(), claims, strict=True)
    ]
    return pd.Series(found, photos.index, "object").where(photos.kind == Kind.PHOTO)


def _claims_on(photos: pd.DataFrame, matches: Matches) -> list[Claims]:
    files = zip(photos.key.tolist(), photos.until.tolist(), strict=True)
    return [_in_force(matches.claims.get(key, ()), until) for key, until in files]


def _in_force(claims: Claims, until: float) -> Claims:
    """From the tables' versions that a file saw last. A table that has gone yields to others."""
    seen = [(table, claim) for table, claim in claims if table.since < until <= table.until]
    present = [(table, claim) for table, claim in seen if table.is_present]
    return present if any(c.label or c.boxes is not None for _, c in present) else seen
