"""A queue as a workbook, with a picture in each row, that `pestline decide` takes back."""

import io
from pathlib import Path
from typing import Any

import xlsxwriter

from pipeline.dataset.decisions import Action
from pipeline.errors import PestlineError
from pipeline.photos.stored import StoredPhoto
from pipeline.workspace.paths import Workspace
from quality.review.desk import Desk
from quality.review.pictures import Pictures
from quality.review.queues import Queue
from quality.review.sheets.reading import ACCEPT

_MOST_ROWS = 1000
_SIDE = 200  # Of a picture, in pixels.
_WIDTHS = {
    "present label": 24,
    "prediction": 24,
    "confidence": 11,
    "action": 14,
    "new label": 24,
    "note": 30,
    "file": 40,
    "source": 12,
    "queue": 20,
    "id": 20,
}
_ACTIONS: dict[Queue, list[str]] = {
    Queue.COPIES: [Action.IS_A_COPY, Action.NOT_A_COPY],
    Queue.FRAMES: [Action.REJECT],
}
_USUAL_ACTIONS = [Action.CONFIRM, ACCEPT, Action.REJECT, Action.RESTORE]


def queue_named(name: str) -> Queue:
    """By any part of its title that no other has."""
    part = " ".join(name.replace("-", " ").replace("_", " ").split()).casefold()
    found = [queue for queue in Queue if part in queue.title.casefold()]
    if len(found) != 1:
        titles = ", ".join(queue.title for queue in found or Queue)
        raise PestlineError(f"'{name}' names no one queue: choose from {titles}.")
    return found[0]


def write_workbook(workspace: Workspace, queue: Queue, path: Path) -> str:
    if path.suffix.lower() != ".xlsx":
        raise PestlineError(f"{path} must end in .xlsx.")
    if path.exists():
        raise PestlineError(f"{path} exists, and may hold somebody's decisions: name another file.")
    desk = Desk.load(workspace)
    if not (total := len(desk.queues[queue])):
        return f"{queue.title} is empty, so there is nothing to write."
    path.write_bytes(workbook(desk, queue, Pictures(workspace, desk.curated.inventory)))
    return (
        f"Wrote {min(total, _MOST_ROWS):,} of the {total:,} in {queue.title} to {path}. Fill in "
        "`action` or `new label` where you have a view, and give it to `pestline decide`."
    )


def workbook(desk: Desk, queue: Queue, pictures: Pictures) -> bytes:
    """Of its first rows. A copy's has the kept photo too."""
    photos = desk.photos.loc[desk.queues[queue][:_MOST_ROWS]]
    rows = photos.astype(object).where(photos.notna(), None)
    shown = ["kept photo", "dropped photo"] if queue == Queue.COPIES else ["photo"]
    header = [*shown, *_WIDTHS]
    # Users' text stays text.
    options = {"in_memory": True, "strings_to_formulas": False, "strings_to_urls": False}
    with xlsxwriter.Workbook(file := io.BytesIO(), options) as book:
        sheet = book.add_worksheet(queue.title)
        _lay_out(book, sheet, header)
        for number, (photo, row) in enumerate(zip(rows.index, rows.itertuples(), strict=True), 1):
            sheet.set_row_pixels(number, _SIDE + 4)
            for column, one in enumerate([desk.curated.kept(photo), photo][-len(shown) :]):
                picture = {"image_data": _small(pictures[one]), "object_position": 1}
                sheet.insert_image(number, column, f"{one}.jpg", picture)
            cells = row.label, row.predicted, row.confidence, None, None, row.reason, row.key
            for column, cell in enumerate([*cells, row.source, queue.title, photo], len(shown)):
                if cell is not None:
                    write = sheet.write_string if isinstance(cell, str) else sheet.write_number
                    write(number, column, cell)
        actions = [word.replace("_", " ") for word in _ACTIONS.get(queue, _USUAL_ACTIONS)]
        _offer(sheet, header.index("action"), actions)
        _offer(sheet, header.index("new label"), _class_list(book, desk.curated.classes))
    return file.getvalue()


def _lay_out(book: Any, sheet: Any, header: list[str]) -> None:
    plain = {"valign": "vcenter", "text_wrap": True, "num_format": "@"}
    to_fill = {"bg_color": "#fff8dc", "border": 1, "border_color": "#d0d0d0"}
    styles: dict[str, dict[str, Any]] = {
        "confidence": {"num_format": "0%"},
        "action": to_fill,
        "new label": to_fill,
    }
    for column, title in enumerate(header):
        pixels = 7 * _WIDTHS[title] if title in _WIDTHS else _SIDE + 4
        style = book.add_format(plain | styles.get(title, {}))
        sheet.set_column_pixels(column, column, pixels, style)
    sheet.write_row(0, 0, header, book.add_format({"bold": True}))
    sheet.freeze_panes(1, 0)


def _class_list(book: Any, classes: list[str]) -> str:
    sheet = book.add_worksheet("Classes")
    sheet.set_column(0, 0, 40)
    for number, name in enumerate(classes):
        sheet.write_string(number, 0, name)
    return f"=Classes!$A$1:$A${max(1, len(classes))}"


def _offer(sheet: Any, column: int, choices: str | list[str]) -> None:
    """Anything else may be typed too, such as a new class."""
    choice = {"validate": "list", "source": choices, "error_type": "information"}
    sheet.data_validation(1, column, _MOST_ROWS, column, choice)


def _small(photo: StoredPhoto) -> io.BytesIO:
    picture = photo.content(at_least=_SIDE)
    picture.thumbnail((_SIDE, _SIDE))
    picture.save(file := io.BytesIO(), "JPEG", quality=85, dpi=(96, 96))
    return file
