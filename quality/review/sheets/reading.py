"""A spreadsheet's rows as requests."""

import re
import unicodedata
from collections import defaultdict
from pathlib import Path

from pipeline.dataset.decisions import BOXING, ON_A_COPY, Action
from pipeline.errors import PestlineError
from pipeline.formats.spreadsheet import Row, read_table
from quality.review.curated import Curated
from quality.review.queues import Queue
from quality.review.requests import Request

ACCEPT = "accept"  # The prediction in its row.

_HEADERS = {
    "id": ["id", "photo id"],
    "key": ["key", "file", "path"],
    "source": ["source"],
    "action": ["action", "decision"],
    "label": ["label", "class"],
    # Those of our own workbooks.
    "new_label": ["new label"],
    "shown_label": ["present label"],
    "prediction": ["prediction"],
    "queue": ["queue"],
}
_ACTIONS = {action.value: action for action in Action if action not in (Action.UNDO, *BOXING)}
_LARGEST_BYTES = 50_000_000


def read_requests(path: Path, curated: Curated) -> tuple[list[Request], int]:
    """Also returns the number of rows that ask for nothing."""
    rows = read_table(_read(path), _HEADERS, [["id", "key"], ["action", "new_label"]])
    files = _Files(curated)
    filled = [row for row in rows if any(map(row.cells.get, ("action", "label", "new_label")))]
    return [_request(row, files, curated) for row in filled], len(rows) - len(filled)


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(_LARGEST_BYTES + 1)
    except OSError as error:
        raise PestlineError(f"it cannot be read ({error.strerror})") from None
    if len(data) > _LARGEST_BYTES:
        raise PestlineError(f"it is over {_LARGEST_BYTES // 10**6} MB; split it")
    return data


class _Files:
    """Finds the photo that a row means."""

    def __init__(self, curated: Curated) -> None:
        self._curated = curated
        self._by_key = defaultdict(list)
        for file in curated.inventory.files[["source", "key", "id", "copy_of"]].itertuples():
            self._by_key[_spelling(str(file.key))].append(file)

    def photo(self, row: Row) -> tuple[str, bool]:
        """Its id, and whether the row names a file that was dropped for its very bytes."""
        cells = row.cells
        id_ = cells["id"].lower().removesuffix(".jpg")  # As `pestline export` names a photo.
        if id_ and not self._curated.knows(id_):
            raise PestlineError(
                f"row {row.number} has the unknown id '{cells['id']}', which is no readable photo's"
            )
        if not (id_ or cells["key"]):
            raise PestlineError(f"row {row.number} has neither an id nor a key")
        if not cells["key"] or (id_ and id_ not in self._curated.inventory.photos.index):
            return id_, False
        files = [
            file
            for file in self._by_key.get(_spelling(cells["key"]), [])
            if cells["source"] in ("", file.source) and id_ in ("", file.id)
        ]
        files = [file for file in files if file.key == cells["key"]] or files
        if not files:
            fault = "a key that is not its id's:" if id_ else "the unknown key"
            raise PestlineError(f"row {row.number} has {fault} '{cells['key']}'")
        if len({file.id for file in files}) > 1:
            ids = " or ".join(f"{file.id} (in {file.source})" for file in files)
            raise PestlineError(f"row {row.number} has a key of several photos; give the id {ids}")
        return str(files[0].id), all(file.copy_of == file.id for file in files)


def _request(row: Row, files: _Files, curated: Curated) -> Request:
    name, cells = f"row {row.number}", row.cells
    action, label = _wish(row)
    photo, is_twin = files.photo(row)
    if action in ON_A_COPY and is_twin:
        raise PestlineError(f"{name} has the very same bytes as a kept file")
    current, shown = curated.label(photo), cells["shown_label"]
    wanted = label and curated.class_name(label)
    if shown and current not in (curated.class_name(shown), wanted):
        raise PestlineError(
            f"{name} was labelled '{shown}' when the sheet was made, and is "
            f"'{current or 'unlabelled'}' now; empty its `present label` to decide all the same"
        )
    if action == Action.CONFIRM and label and current not in (None, wanted):
        raise PestlineError(
            f"{name} confirms '{label}', but the photo is labelled '{current}'; "
            "write relabel to change that"
        )
    queue = next((one.title for one in Queue if one.title == cells["queue"]), None)
    return Request(name, photo, action, label, queue, is_twin=is_twin)


def _wish(row: Row) -> tuple[Action, str]:
    cells = row.cells
    written, label = cells["action"], cells["new_label"] or cells["label"]
    word = re.sub(r"[\s-]+", "_", written.casefold())
    if cells["new_label"] and word not in ("", Action.RELABEL, Action.CONFIRM):
        raise PestlineError(f"row {row.number} has a new label and says '{written}'; keep one")
    if word == ACCEPT:
        if not cells["prediction"]:
            raise PestlineError(f"row {row.number} has no prediction to accept")
        return Action.RELABEL, cells["prediction"]
    if cells["new_label"] and not word:
        return Action.RELABEL, label
    if word not in _ACTIONS:
        fault = f"the unknown action '{written}'" if written else "a label but no action"
        raise PestlineError(f"row {row.number} has {fault}; write one of {', '.join(_ACTIONS)}")
    return _ACTIONS[word], label


def _spelling(key: str) -> str:
    return unicodedata.normalize("NFC", key).strip()
