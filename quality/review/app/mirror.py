"""Gives each photo one FiftyOne sample, which shows it as it stands."""

import time
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from pipeline.dataset.manifest import Status
from pipeline.formats.columns import among
from pipeline.workspace.paths import Workspace
from quality.review.app.detections import Detections, as_boxes, as_detections
from quality.review.app.documents import Document, SampleDocuments, label_document
from quality.review.desk import Desk

_LEFT_OUT = [Status.COPY, Status.CONFLICT, Status.REJECTED, Status.RETIRED, Status.IGNORED]
_BOOKS = ["photo", "stamp", "shown", "logged_label", "logged_boxes"]
_PLAIN = ["source", "device", "key", "taken", "split", "status"]
# A curator who has not seen the latest of these must be told before a click counts.
_SHOWN = ["label", "predicted", "decided_at"]


def picture_path(workspace: Workspace, photo: str) -> str:
    """No file lies there: the server knows the photo by it."""
    return f"{workspace.review_photos}/{photo}.jpg"


def show(
    workspace: Workspace,
    documents: SampleDocuments,
    desk: Desk,
    photos: Sequence[str] | None = None,
) -> None:
    """Writes what is out of date in the samples of these photos, or of all."""
    rows = _rows(workspace, desk, photos)
    books = {one.get("photo"): one for one in documents.find(photos, _BOOKS)}
    ids = rows.index.tolist()
    stamps = zip(ids, rows.stamp.tolist(), strict=True)
    outdated = rows.loc[[books.get(photo, {}).get("stamp") != stamp for photo, stamp in stamps]]
    now, new, changes, labels = time.time(), [], {}, []
    for photo, label, fields in _samples(outdated.sort_values("key", kind="stable")):
        if (old := books.get(photo)) is None:
            shown = label and label_document("Classification", label)
            new.append(fields | {"label": shown, "logged_label": label})
            continue
        changes[photo] = fields | ({"changed": now} if old.get("shown") != fields["shown"] else {})
        if old.get("logged_label") != label:
            labels.append((photo, old.get("logged_label"), label))
    documents.add(new)
    documents.replace_labels(labels)
    documents.replace_boxes(_box_changes(desk, rows, books))
    documents.keep_books(changes)  # Last, since its stamp says that the rest is done.
    documents.delete(books[photo] for photo in books.keys() - set(ids))


def _rows(workspace: Workspace, desk: Desk, photos: Sequence[str] | None) -> pd.DataFrame:
    own = desk.photos
    if photos is not None:
        own = own[among(own.index, pd.Index(photos, dtype="str"))]
    curated, ids = desk.curated, own.index.tolist()
    latest = [curated.latest.get(one) or curated.latest.get(curated.kept(one)) for one in ids]
    is_whole = own.index.isin(list(desk.proposals))
    notes = pd.Series({frame: one.note for frame, one in desk.proposals.items()}, dtype="str")
    rows = own[[*_PLAIN, "label", "predicted"]].assign(
        confidence=own.confidence.astype(float).round(2),
        left_out=own.status.where(own.status.isin(_LEFT_OUT)),
        note=own.reason.mask(is_whole, notes),
        decision=[one and f"{one.action.replace('_', ' ')} ({one.who})" for one in latest],
        decided_at=[one.when.timestamp() if one else 0 for one in latest],
        is_whole=is_whole,
        width=own.width.mask(is_whole, own.original_width).astype("int64"),
        height=own.height.mask(is_whole, own.original_height).astype("int64"),
        filepath=[
            str(workspace.review_frame(one)) if whole else picture_path(workspace, one)
            for one, whole in zip(ids, is_whole, strict=True)
        ],
    )
    return rows.assign(
        stamp=_hashed(rows), shown=_hashed(rows[_SHOWN].astype({"decided_at": float}))
    )


def _hashed(rows: pd.DataFrame) -> pd.Series:
    return pd.util.hash_pandas_object(rows, index=False).astype("int64")


def _samples(rows: pd.DataFrame) -> Iterator[tuple[str, str | None, Document]]:
    """Each photo, its label, and the fields that no curator edits."""
    rows = rows.drop(columns="decided_at").assign(photo=rows.index)
    columns = [rows[name].astype(object).where(rows[name].notna(), None).tolist() for name in rows]
    for values in zip(*columns, strict=True):
        fields: dict[str, Any] = dict(zip(rows.columns, values, strict=True))
        predicted, confidence = fields.pop("predicted"), fields.pop("confidence")
        fields["prediction"] = predicted and label_document(
            "Classification", predicted, confidence=confidence
        )
        fields["metadata"] = {
            "_cls": "ImageMetadata",
            "width": fields.pop("width"),
            "height": fields.pop("height"),
        }
        yield fields["photo"], fields.pop("label"), fields


def _box_changes(
    desk: Desk, rows: pd.DataFrame, books: dict[Any, Document]
) -> Iterator[tuple[str, Detections, Detections]]:
    """Only where they differ in pixels, since replacing them would upset an open editor."""
    for photo, old in books.items():
        if old.get("logged_boxes") and photo and photo not in desk.proposals:
            yield photo, old["logged_boxes"], []
    taxonomy = desk.curated.inventory.taxonomy
    for frame in rows.index[rows.is_whole]:
        size, decision = (
            (int(rows.width[frame]), int(rows.height[frame])),
            desk.curated.boxings.get(frame),
        )
        wanted = as_detections((decision or desk.proposals[frame]).boxes or (), size)
        logged = books.get(frame, {}).get("logged_boxes") or []
        if as_boxes(logged, size, taxonomy) != as_boxes(wanted, size, taxonomy):
            yield frame, logged, wanted
