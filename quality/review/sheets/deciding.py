"""`pestline decide`: all that a sheet or a selection asks for, or none of it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from pipeline.dataset.decisions import LABELLING, Action, log_lock, record
from pipeline.dataset.taxonomy import closest_class
from pipeline.errors import PestlineError
from pipeline.formats.prose import count_of, label_counts, shown
from pipeline.workspace.paths import Workspace
from quality.review import history
from quality.review.curated import Curated
from quality.review.history import Batch
from quality.review.requests import Request, decide, side_effects
from quality.review.sheets.reading import read_requests
from quality.review.sheets.selection import Selection, without_frames

_LISTED = 20


@dataclass(frozen=True)
class Order:
    """A sheet; or an action on a selection; or, with neither, the undoing of the last batch."""

    who: str
    sheet: Path | None = None
    selection: Selection = field(default_factory=Selection)
    action: Action | None = None
    label: str | None = None
    is_dry: bool = False


def carry_out(workspace: Workspace, order: Order) -> list[str]:
    """Logs the decisions, and returns lines that say what was done."""
    with log_lock(workspace):
        curated = Curated.load(workspace)
        batch, notes = _batch(curated, order)
        is_undo = order.action == Action.UNDO
        if not order.is_dry:
            record(workspace, history.undoing(batch, order.who) if is_undo else batch)
    if not batch:
        return notes if order.selection and not order.action else ["That changes nothing.", *notes]
    what = history.described(curated, batch)
    if order.is_dry:
        lines = [
            f"This would {'undo: ' * is_undo}{what}. Nothing was saved.",
            *_listed(curated, batch),
        ]
    else:
        lines = [f"{'Undone' if is_undo else 'Saved'}: {what}. The next run applies that."]
    if not is_undo:
        notes += [*side_effects(curated, batch), *_new_classes(curated, batch)]
    return list(map(shown, lines + notes))


def _batch(curated: Curated, order: Order) -> tuple[Batch, list[str]]:
    if order.sheet:
        return _from_sheet(curated, order.sheet, order.who)
    if not order.selection:
        return history.last_batch(curated, order.who), []
    photos, notes = order.selection.among(curated)
    if order.action is None:
        labels = label_counts(map(curated.label, photos))
        return [], [f"The selection has {count_of(len(photos), 'photo')}: {labels}.", *notes]
    if order.action == Action.UNDO:
        return history.latest_on(curated, photos), notes
    if order.action in LABELLING:
        photos = without_frames(curated, photos)
    requests = (Request(curated.name(one), one, order.action, order.label) for one in photos)
    try:
        return decide(curated, requests, order.who), notes
    except PestlineError as error:
        raise PestlineError(f"Nothing was done: {error}.") from None


def _from_sheet(curated: Curated, path: Path, who: str) -> tuple[Batch, list[str]]:
    try:
        requests, blank = read_requests(path, curated)
        batch = decide(curated, requests, who)
    except PestlineError as error:
        raise PestlineError(f"{path.name}: {error}. Nothing in it was applied.") from None
    counts = Counter(
        {"that change nothing": len(requests) - len(batch), "without an action": blank}
    )
    return batch, [f"Rows {which}: {count:,}." for which, count in (+counts).items()]


def _listed(curated: Curated, batch: Batch) -> Iterator[str]:
    for decision in batch[:_LISTED] if len(batch) > 1 else ():
        yield f"  {history.described(curated, [decision])} (was {decision.earlier or 'unlabelled'})"
    if len(batch) > _LISTED:
        yield f"  and {len(batch) - _LISTED:,} more"


def _new_classes(curated: Curated, batch: Batch) -> Iterator[str]:
    for label in sorted({d.label for d in batch if d.label} - set(curated.classes)):
        close = closest_class(label, curated.classes)
        hint = f" If you meant '{close}', correct it and decide again." if close else ""
        kind = "a new" if curated.inventory.taxonomy.taxon(label).active else "an inactive"
        yield f"'{label}' is {kind} class.{hint}"
