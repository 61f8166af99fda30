"""Decisions from a spreadsheet: all of its rows, or none."""

import re
import unicodedata
from collections import defaultdict
from pathlib import Path

import pandas as pd

from pipeline.dataset.decisions import BOXING, Action, Decision, log_lock, record
from pipeline.dataset.taxonomy import closest_class
from pipeline.errors import PestlineError
from pipeline.formats.spreadsheet import Row, read_table
from pipeline.workspace.paths import Workspace
from quality.review.curated import Curated, Request, tally
from quality.review.nightly import collect

_HEADERS = {
    "id": ["id", "photo id"],
    "key": ["key", "file", "path"],
    "source": ["source"],
    "action": ["action", "decision"],
    "label": ["label", "class"],
}
_ACTIONS = {action.value: action for action in Action if action not in (Action.UNDO, *BOXING)}
_LARGEST_BYTES = 50_000_000


def decide_from_sheet(workspace: Workspace, path: Path, who: str) -> list[str]:
    """Log the sheet's decisions, and return lines that say what was done."""
    collect(workspace)  # Those edits came first, so this sheet must outrank them.
    with log_lock(workspace):
        curated = Curated.load(workspace)
        try:
            rows = read_table(_read(path), _HEADERS, [["id", "key"], ["action"]])
            files = _Files(curated.manifest)
            filled = [row for row in rows if row.cells["action"] or row.cells["label"]]
            decisions = curated.decide((_request(row, files, curated) for row in filled), who)
        except PestlineError as error:
            raise PestlineError(f"{path.name}: {error}. Nothing in it was applied.") from None
        record(workspace, decisions)
    return _summary(decisions, len(filled) - len(decisions), len(rows) - len(filled), curated)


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

    def __init__(self, manifest: pd.DataFrame) -> None:
        self._ids = set(manifest.id.dropna().tolist())
        self._by_key = defaultdict(list)
        for file in manifest[["source", "key", "id", "status", "copy_of"]].itertuples(index=False):
            self._by_key[_spelling(file.key)].append(file)

    def photo(self, row: Row, action: Action) -> str:
        cells = row.cells
        id_ = cells["id"].lower().removesuffix(".jpg")  # As `pestline export` names a photo.
        if id_ and id_ not in self._ids:
            raise PestlineError(f"row {row.number} has the unknown id '{cells['id']}'")
        if not cells["key"]:
            if not id_:
                raise PestlineError(f"row {row.number} has neither an id nor a key")
            return id_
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
        if action == Action.NOT_A_COPY and all(file.copy_of == file.id for file in files):
            raise PestlineError(f"row {row.number} has the very same bytes as a kept file")
        return str(files[0].id)


def _request(row: Row, files: _Files, curated: Curated) -> Request:
    name, written, label = f"row {row.number}", row.cells["action"], row.cells["label"]
    action = _ACTIONS.get(re.sub(r"[\s-]+", "_", written.casefold()))
    if action is None:
        fault = f"the unknown action '{written}'" if written else "a label but no action"
        raise PestlineError(f"{name} has {fault}; write one of {', '.join(_ACTIONS)}")
    photo = row.cells["id"].lower()
    if not (photo and photo not in curated.photos.index and curated.knows(photo)):  # A sighting.
        photo = files.photo(row, action)
    current = curated.label(photo)
    if action == Action.CONFIRM and label and current not in (None, curated.class_name(label)):
        raise PestlineError(
            f"{name} confirms '{label}', but the photo is labelled '{current}'; "
            "write relabel to change that"
        )
    return Request(name, photo, action, label)


def _spelling(key: str) -> str:
    return unicodedata.normalize("NFC", key).strip()


def _summary(decisions: list[Decision], repeated: int, blank: int, curated: Curated) -> list[str]:
    done = tally(decisions)
    lines = [f"Saved: {done}. The next run applies them." if done else "That changes nothing."]
    if repeated:
        lines.append(f"Rows that change nothing: {repeated:,}.")
    if blank:
        lines.append(f"Rows without an action: {blank:,}.")
    for label in sorted({d.label for d in decisions if d.label} - set(curated.classes)):
        close = closest_class(label, curated.classes)
        hint = f" If you meant '{close}', correct the sheet and apply it again." if close else ""
        kind = "a new" if curated.taxonomy.taxon(label).active else "an inactive"
        lines.append(f"'{label}' is {kind} class.{hint}")
    return lines
