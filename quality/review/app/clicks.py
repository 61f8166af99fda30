"""The clicks that change something. Each does what its page showed, or nothing."""

from collections.abc import Iterator
from typing import Literal

from pydantic import BaseModel, Field

from pipeline.dataset.decisions import Action
from pipeline.dataset.taxonomy import closest_class
from pipeline.errors import PestlineError
from pipeline.formats.prose import count_of
from quality.review import history
from quality.review.app.documents import sample_id
from quality.review.app.edits import box_requests
from quality.review.app.session import Session
from quality.review.desk import Desk
from quality.review.history import Batch
from quality.review.queues import Queue
from quality.review.requests import Request, decide, side_effects


class Click(BaseModel):
    who: str = Field(min_length=1, max_length=100)
    action: Literal[
        "confirm", "accept", "relabel", "reject", "restore", "not_a_copy", "is_a_copy",
        "confirm_boxes", "take_back", "undo", "redo",
    ]  # fmt: skip
    seen: dict[str, float] = Field(default={})  # By sample, when the page last showed it anew.
    label: str | None = None
    is_new_class: bool = False  # The curator has been asked.
    queue: str | None = None
    batch: str | None = None  # The one that the page offered to undo or redo.


class Reply(BaseModel):
    kind: Literal["saved", "unchanged", "refused"]
    text: str
    close_class: str | None = None
    samples: list[str] = Field(default=[])  # Those of which the curator has now been told.


def batch_name(batch: Batch) -> str:
    return f"{batch[0].when.isoformat()} {len(batch)}"


def click(session: Session, wish: Click) -> Reply:
    with session.turn() as desk:
        if wish.action in ("undo", "redo"):
            return _undo_or_redo(session, desk, wish)
        curated, photos = desk.curated, session.photos(wish.seen)
        if not photos:
            raise PestlineError("tick some photos first, by the box at the top left of each")
        if refusal := _unseen_changes(session, desk, wish) or _misspelling(desk, wish):
            return refusal
        if wish.action == "take_back":
            batch = history.latest_on(curated, photos)
            return _save(session, desk, "Undone", batch, history.undoing(batch, wish.who))
        batch = decide(curated, _requests(session, desk, wish), wish.who)
        reply = _save(session, desk, "Saved", batch, batch)
        new = sorted({one.label for one in batch if one.label} - set(curated.classes))
        notes = [*side_effects(curated, batch), *(f"'{label}' is a new class." for label in new)]
        return reply.model_copy(update={"text": " ".join([reply.text, *notes])})


def _undo_or_redo(session: Session, desk: Desk, wish: Click) -> Reply:
    curated, who, is_undo = desk.curated, wish.who, wish.action == "undo"
    batch = history.last_batch(curated, who) if is_undo else history.last_undone(curated.log, who)
    if batch and batch_name(batch) != wish.batch:
        raise PestlineError(
            f"the next to {wish.action} is now: {history.described(curated, batch)}"
        )
    if is_undo:
        return _save(session, desk, "Undone", batch, history.undoing(batch, who))
    return _save(session, desk, "Redone", batch, history.redoing(batch, who))


def _save(session: Session, desk: Desk, done: str, batch: Batch, lines: Batch) -> Reply:
    if not batch:
        return Reply(kind="unchanged", text="That changes nothing.")
    session.record(lines)
    ids = [line.id for line in lines]
    touched = desk.curated.with_copies(ids) + session.desk.curated.with_copies(ids)
    text = f"{done}: {history.described(desk.curated, batch)}."
    return Reply(kind="saved", text=text, samples=list(map(sample_id, touched)))


def _unseen_changes(session: Session, desk: Desk, wish: Click) -> Reply | None:
    changed = [
        sample["photo"]
        for sample in session.documents.find(session.photos(wish.seen), ["photo", "changed"])
        if (sample.get("changed") or 0) > wish.seen[sample_id(sample["photo"])]
    ]
    if not changed:
        return None
    curated, photo = desk.curated, changed[0]
    news = f"{curated.name(photo)} now has {_opinions(desk, photo)}"
    if latest := history.latest_on(curated, [photo]):
        news = f"{latest[0].who} has decided to {history.described(curated, latest)}"
    text = (
        f"Nothing was done, since {count_of(len(changed), 'photo')} changed after you opened this "
        f"view: {news}. Look again, and click again if you still mean it."
    )
    return Reply(kind="refused", text=text, samples=list(map(sample_id, changed)))


def _opinions(desk: Desk, photo: str) -> str:
    said = {"label": desk.curated.label(photo), "prediction": desk.predicted(photo)}
    return " and ".join(
        f"the {what} '{name}'" if name else f"no {what}" for what, name in said.items()
    )


def _misspelling(desk: Desk, wish: Click) -> Reply | None:
    classes = desk.curated.classes
    if not wish.label or wish.is_new_class or desk.curated.class_name(wish.label) in classes:
        return None
    if close := closest_class(wish.label, classes):
        text = f"Nothing was done: '{wish.label}' is no class yet. Did you mean '{close}'?"
        return Reply(kind="refused", text=text, close_class=close)
    return None


def _requests(session: Session, desk: Desk, wish: Click) -> Iterator[Request]:
    photos = session.photos(wish.seen)
    if wish.action == "confirm_boxes":
        for sample in session.documents.find(photos):
            yield from box_requests(sample, Action.CONFIRM_BOXES, desk.curated)
        return
    for photo in photos:
        name, label = desk.curated.name(photo), wish.label
        if wish.action == "accept" and not (label := desk.predicted(photo)):
            raise PestlineError(f"{name} shows no prediction to accept")
        action = Action.RELABEL if wish.action == "accept" else Action(wish.action)
        queue = wish.queue if wish.queue != Queue.SPOT_CHECK.title else None
        queue = Queue.SPOT_CHECK.title if photo in desk.spot_checks else queue
        yield Request(name, photo, action, label, queue)
