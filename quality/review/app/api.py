"""What the panel calls, under `/review`."""

import time
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from fiftyone.core.json import stringify
from fiftyone.server.view import get_view
from pydantic import BaseModel, Field

from pipeline.errors import explained
from pipeline.progress import log
from quality.review import finding, history
from quality.review.app import views
from quality.review.app.clicks import Click, batch_name, click
from quality.review.app.dataset import plot
from quality.review.app.documents import sample_id
from quality.review.app.session import Session
from quality.review.app.views import Json, View
from quality.review.queues import WORK, Queue
from quality.review.sheets.workbook import queue_named, workbook

PREFIX = "/review/"

_MOST_NEWS = 3000  # Samples. After a night there are more, and a page opens its view anew.
_OF_FRAMES = (Queue.FRAMES, Queue.SIGHTINGS)


class Look(BaseModel):
    who: str = ""
    since: float | None = None
    has_edited: bool = False


class Grid(BaseModel):
    """As FiftyOne's App describes what it shows."""

    stages: list[Any] = Field(default=[])
    filters: dict[str, Any] = Field(default={})
    extended_stages: dict[str, Any] = Field(default={})


def create_api(session: Session) -> FastAPI:
    api = FastAPI(openapi_url=None)

    @api.middleware("http")
    async def explain(request: Request, answer: Any) -> Any:
        try:
            return await answer(request)
        except Exception as error:  # noqa: BLE001 - the curator needs a sentence either way
            if not (failure := explained(error)):
                log.exception("review: a request failed")
            text = str(failure or "the review has a fault, which its log shows")
            return JSONResponse({"fault": text.rstrip(".")}, 409 if failure else 500)

    @api.post(PREFIX + "news")
    def news(look: Look) -> Json:
        if look.has_edited:
            session.catch_up()
        return _news(session, look)

    @api.post(PREFIX + "click")
    def clicked(wish: Click) -> Json:
        return click(session, wish).model_dump() | {"now": time.time()}

    @api.post(PREFIX + "view")
    def view(wanted: View) -> Json:
        with session.turn():
            return views.opened(session, wanted) | {"now": time.time()}

    @api.post(PREFIX + "about/{sample}")
    def about(sample: str) -> Json:
        return views.about(session, sample)

    @api.post(PREFIX + "sure")
    def sure(grid: Grid) -> list[str]:
        candidates = list(map(sample_id, finding.sure_news(session.desk)))
        shown = get_view(session.dataset, reload=False, **grid.model_dump())
        return list(shown.select(candidates).values("id")) if candidates else []

    @api.post(PREFIX + "confusion")
    def confusion() -> Json:
        return views.confusion(session.desk)

    @api.post(PREFIX + "plot")
    def plotted() -> bool:
        plot(session.dataset, session.desk)
        return True

    @api.get(PREFIX + "workbook")
    def sheet(queue: str) -> Response:
        data = workbook(session.desk, queue_named(queue), session.pictures)
        return Response(data, media_type="application/octet-stream")

    return api


def _news(session: Session, look: Look) -> Json:
    """Also the samples that have changed, for the page to show where they stand."""
    now, desk = session.shown_at, session.desk
    curated, who = desk.curated, look.who or session.who
    changed = session.documents.changed_after(look.since, _MOST_NEWS) if look.since else []
    sizes = {
        queue.title: len(desk.queues[queue])
        for queue in WORK
        if desk.has_frames or queue not in _OF_FRAMES
    }
    batches = {
        "undo": history.last_batch(curated, who),
        "redo": history.last_undone(curated.log, who),
    }
    return {
        "now": now,
        "who": who,
        "queues": sizes | {Queue.DECIDED.title: len(desk.queues[Queue.DECIDED])},
        "classes": curated.classes,
        "samples": stringify([one | {"stamp": None, "shown": None} for one in changed]),
        "is_outdated": len(changed) == _MOST_NEWS,
    } | {
        name: {"batch": batch_name(batch), "text": history.described(curated, batch)}
        if batch
        else None
        for name, batch in batches.items()
    }
