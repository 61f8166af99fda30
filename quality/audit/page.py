"""The audit as one page that needs no other file."""

from typing import NamedTuple

import pandas as pd

from pipeline.dataset.manifest import Status
from pipeline.store.index import Store
from quality.audit.findings import NO_SPLITS, Findings
from quality.pages.render import render, thumbnail

# The page stays a few megabytes, whatever the folder holds. The CSV has everything.
_SETS, _PHOTOS_A_SET, _SINGLES = 30, 8, 40


class Gallery(NamedTuple):
    total: int
    sets: list[tuple[int, list[dict[str, str]]]]  # Each set's size, and its first photos.


def audit_page(name: str, findings: Findings, store: Store) -> bytes:
    photos, files = findings.photos, findings.files

    def shown(rows: pd.DataFrame) -> list[dict[str, str]]:
        rows = rows.assign(picture=[thumbnail(place.load()) for place in store.locate(rows.id)])
        return (
            rows[["picture", "file", "label", "split", "flags", "status"]]
            .fillna("")
            .to_dict("records")
        )

    def gallery(chosen: pd.Series, varied: str, same: str = "photograph") -> Gallery:
        """The `chosen` photos, each with all of the `same` photograph or group.

        The largest sets come first, and show every value of `varied` before any value twice.
        """
        members = photos[photos[same].isin(photos[same][chosen])]
        sizes = members.groupby(same).size().sort_values(ascending=False, kind="stable")
        sets = []
        for name, size in sizes.head(_SETS).items():
            rows = members[members[same] == name]
            rows = rows.iloc[rows.duplicated(varied).argsort(kind="stable")]
            sets.append((size, shown(rows.head(_PHOTOS_A_SET))))
        return Gallery(len(sizes), sets)

    unusable = files[files.status.isin([Status.REJECTED, Status.UNREADABLE])]
    by_label = photos.groupby(photos.label.fillna("(no label)")).photograph
    return render(
        "audit.html",
        name=name,
        counts=findings.counts,
        leaks=findings.leaks,
        no_splits=NO_SPLITS,
        leaked=gallery(photos.in_train == "copy", "split"),
        related=gallery(photos.in_train == "relative", "split", "group"),
        conflicts=gallery(photos.status == Status.CONFLICT, "label"),
        copies=gallery(photos.status == Status.COPY, "label"),
        flagged=shown(photos[photos["flags"].notna()].head(_SINGLES)),
        unusable=unusable[["file", "reason"]].head(_SINGLES).to_numpy().tolist(),
        classes=list(by_label.agg(["size", "nunique"]).itertuples()),
    )
