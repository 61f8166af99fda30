"""What a page asks to see. A view is a list of photos, so that no tile moves while it is open."""

from collections.abc import Iterator
from typing import Any, Literal

import fiftyone as fo
import pandas as pd
from pydantic import BaseModel, Field

from pipeline.dataset.manifest import Status
from pipeline.formats.prose import count_of
from quality.review import finding
from quality.review.app.documents import sample_id
from quality.review.app.mirror import picture_path
from quality.review.app.session import Session
from quality.review.desk import Desk
from quality.review.queues import Queue

Json = dict[str, Any]

_SHOWN = 2000  # At a time. More than a sitting.
_CASES = 50
_QUEUES = {queue.title: queue for queue in Queue}


class View(BaseModel):
    kind: Literal["all", "queue", "search", "similar", "burst", "copies", "confused"]
    of: str = Field(default="", max_length=1000)  # A queue, part of a name, a sample or a label.
    predicted: str = ""
    start: int = Field(default=0, ge=0)


def opened(session: Session, view: View) -> Json:
    desk = session.desk
    if view.kind == "all":
        advice = "Narrow them by class, status, device, source or date in the list on the left."
        return {"title": "All photos", "advice": advice, "total": len(desk.photos), "stages": []}
    title, advice, photos = _found(session, desk, view)
    has_cases = view.kind == "copies" or _QUEUES.get(title) in (Queue.CONFLICTS, Queue.COPIES)
    step = _CASES if has_cases else _SHOWN
    shown = photos[view.start : view.start + step].tolist()
    return {
        "title": title,
        "advice": advice,
        "total": len(photos),
        "start": view.start,
        "step": step,
        "stages": [fo.Select(list(map(sample_id, shown)), ordered=True)._serialize()],
        "cases": [_case(session, desk, one, title) for one in shown] if has_cases else None,
    }


def about(session: Session, sample: str) -> Json:
    """Of one photo, what its tile has no room for."""
    desk, (photo,) = session.desk, session.photos([sample])
    curated, row, predicted = desk.curated, desk.photos.loc[photo], desk.predicted(photo)
    twins = int((curated.inventory.files.id == photo).sum()) - 1
    return {
        "sample": sample,
        "name": curated.name(photo) + (twins > 0) * f", and {count_of(twins, 'identical file')}",
        "label": curated.label(photo),
        "status": row.status,
        "prediction": predicted,
        "top5": desk.opinions.top5(photo) if predicted else [],
        "burst": list(map(sample_id, finding.burst(desk, photo))),
        "copies": len(curated.copies.get(curated.kept(photo), ())),
    }


def confusion(desk: Desk) -> Json:
    """A row for each label, and a column for each prediction."""
    scored = finding.scored(desk)
    classes = sorted({*scored.label, *scored.predicted}, key=str.casefold)
    counts = pd.crosstab(scored.label, scored.predicted)
    counts = counts.reindex(index=classes, columns=classes, fill_value=0)
    return {"classes": classes, "counts": counts.to_numpy().tolist()}


def _found(session: Session, desk: Desk, view: View) -> tuple[str, str, pd.Index]:
    if view.kind == "queue":
        queue = _QUEUES.get(view.of, Queue.DECIDED)
        return queue.title, queue.advice, desk.queues[queue]
    if view.kind == "search":
        return (
            f"Names with “{view.of}”",
            "Dropped copies are here too.",
            finding.by_name(desk, view.of),
        )
    if view.kind == "confused":
        scored = finding.scored(desk)
        photos = scored.index[(scored.label == view.of) & (scored.predicted == view.predicted)]
        return f"{view.of}, taken for {view.predicted}", "Of validation and test.", photos
    (photo,) = session.photos([view.of])
    if view.kind == "similar":
        return "Similar photos", "Those most like the first.", finding.similar(desk, photo)
    if view.kind == "burst":
        return "One burst or track", "They show the same insect.", finding.burst(desk, photo)
    copies = pd.Index(desk.curated.with_copies([photo])[1:], dtype="str")
    return "Its copies", Queue.COPIES.advice, copies


def _case(session: Session, desk: Desk, photo: str, title: str) -> Json:
    """Pictures side by side, each with a caption and any label that it stands for."""
    curated = desk.curated
    is_conflict = title == Queue.CONFLICTS.title and curated.status(photo) == Status.CONFLICT
    if is_conflict:
        pictures = list(_claims(desk, photo))
    else:
        roles = {curated.kept(photo): "Kept", photo: "Dropped"}
        pictures = [
            {"photo": one, "heading": f"{role}, {_size(desk, one)}", "name": curated.name(one)}
            for one, role in roles.items()
        ]
    for picture in pictures:
        picture["path"] = picture_path(session.workspace, picture.pop("photo"))
    return {"sample": sample_id(photo), "is_conflict": is_conflict, "pictures": pictures}


def _claims(desk: Desk, kept: str) -> Iterator[Json]:
    files = desk.curated.inventory.files
    files = files[files.id.isin(desk.curated.with_copies([kept]))]
    for label, own in files.groupby("given_label"):
        name = f"'{own.key.iloc[0]}' in {own.source.iloc[0]}"
        heading = f"{label}: {count_of(len(own), 'file')}"
        yield {"photo": own.id.iloc[0], "heading": heading, "name": name, "label": label}
    if files.given_label.nunique() < 2:  # One file has several labels.
        reason = desk.photos.reason.fillna("")[kept]
        yield {"photo": kept, "heading": reason, "name": desk.curated.name(kept)}


def _size(desk: Desk, photo: str) -> str:
    photos = desk.photos
    return f"{photos.original_width[photo]:.0f}×{photos.original_height[photo]:.0f}"
