"""`curation/decisions.jsonl`: the append-only log of curators' decisions."""

import getpass
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import StrEnum
from itertools import chain, filterfalse
from typing import Literal, Self

from filelock import FileLock
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from pipeline.dataset.taxonomy import class_key
from pipeline.errors import PestlineError
from pipeline.photos.boxes import Box, in_order
from pipeline.workspace.lock import file_lock
from pipeline.workspace.paths import Workspace


class Action(StrEnum):
    RELABEL = "relabel"
    CONFIRM = "confirm"
    REJECT = "reject"
    RESTORE = "restore"
    NOT_A_COPY = "not_a_copy"
    IS_A_COPY = "is_a_copy"
    BOXES = "boxes"  # These are a frame's boxes now.
    CONFIRM_BOXES = "confirm_boxes"  # The same, and they are all there are.
    UNDO = "undo"  # Takes back the latest decision that still stands on the same photo.


LABELLING = (Action.RELABEL, Action.CONFIRM)
ON_A_COPY = (Action.NOT_A_COPY, Action.IS_A_COPY)
BOXING = (Action.BOXES, Action.CONFIRM_BOXES)


class Decision(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    format: Literal[1, 2, 3, 4] = 4
    id: str
    action: Action
    label: str | None = None  # For relabel and confirm.
    # For confirm, since format 2: the classes that were merged into `label` at the time.
    synonyms: tuple[str, ...] = ()
    boxes: tuple[Box, ...] | None = None  # For the actions on boxes, since format 3.
    # Only in the file: with these, `boxes` are those added since the frame's last line with boxes.
    removed: tuple[Box, ...] | None = None
    # For a sighting that has no crop yet: its frame. `boxes` then holds its one box.
    crop_of: str | None = None
    copy_of: str | None = None  # For the actions on a copy, since format 4: the kept photo.
    earlier: str | None = None  # The label or status that it replaced.
    who: str
    when: datetime = Field(default_factory=lambda: datetime.now(UTC))
    queue: str | None = None  # Where the curator was, if in a review queue.

    @model_validator(mode="after")
    def _has_its_label(self) -> Self:
        if self.action in LABELLING and not self.label:
            raise ValueError(f"{self.action} needs a label")
        if self.action in BOXING and self.boxes is None:
            raise ValueError(f"{self.action} needs boxes")
        if self.crop_of and len(self.boxes or ()) != 1:
            raise ValueError("crop_of needs one box")
        return self


def default_curator() -> str:
    return getpass.getuser()


def log_lock(workspace: Workspace) -> FileLock:
    """Held to append, and across the reading that an append depends on. It is re-entrant.

    Other readers need none, since the file is replaced whole.
    """
    return file_lock(workspace, "decisions", reentrant=True)


def record(workspace: Workspace, decisions: Sequence[Decision]) -> None:
    """Append all of `decisions`, or none."""
    if not decisions:
        return
    with log_lock(workspace):
        if any(decision.action in BOXING for decision in decisions):
            decisions = list(_as_changes(decisions, read_decisions(workspace)))
        lines = "".join(decision.model_dump_json() + "\n" for decision in decisions).encode()
        earlier = _read(workspace).rstrip()
        workspace.write(workspace.decisions, earlier + b"\n" + lines if earlier else lines)


def read_decisions(workspace: Workspace) -> list[Decision]:
    """The whole log, oldest first."""
    decisions = []
    boxes: dict[str, tuple[Box, ...] | None] = {}
    for number, line in enumerate(_read(workspace).splitlines(), 1):
        if not line.strip():
            continue
        try:
            decision = Decision.model_validate_json(line)
            if decision.action in BOXING:
                decision = _whole(decision, boxes.get(decision.id))
                boxes[decision.id] = decision.boxes
        except ValueError as error:
            fault = error.errors()[0]["msg"] if isinstance(error, ValidationError) else error
            raise PestlineError(
                f"Line {number} of {workspace.relative(workspace.decisions)} is not a decision "
                f"({fault}): correct or delete that line."
            ) from None
        decisions.append(decision)
    return decisions


def standing(decisions: Sequence[Decision]) -> list[Decision]:
    """The decisions that have not been undone, oldest first."""
    by_photo: dict[str, list[int]] = defaultdict(list)
    for place, decision in enumerate(decisions):
        if decision.action != Action.UNDO:
            by_photo[decision.id].append(place)
        elif by_photo[decision.id]:
            by_photo[decision.id].pop()
    return [decisions[place] for place in sorted(chain.from_iterable(by_photo.values()))]


@dataclass
class Settled:
    """What curators have settled, by kept photo. The latest decision among its copies counts."""

    labels: dict[str, str] = field(default_factory=dict)
    rejected_by: dict[str, str] = field(default_factory=dict)
    restored: set[str] = field(default_factory=set)
    decided: set[str] = field(default_factory=set)


def settle(
    decisions: Sequence[Decision], copy_of: Mapping[str, str], given: Callable[[str], Iterable[str]]
) -> Settled:
    """`given` has the labels that a photo's own files give it.

    Confirming a merged class confirms the photo's own, which it gets back if the merge is undone.
    """
    settled = Settled()
    for decision in standing(decisions):
        if decision.action == Action.IS_A_COPY:  # It leaves all as it is.
            continue
        photo = copy_of.get(decision.id, decision.id)
        settled.decided.add(photo)
        if decision.action in LABELLING and decision.label:
            merged = set(map(class_key, decision.synonyms))
            own = (
                [label for label in given(decision.id) if class_key(label) in merged]
                if merged
                else []
            )
            settled.labels[photo] = min(own, default=decision.label)
        elif decision.action == Action.REJECT:
            settled.rejected_by[photo] = decision.who
        elif decision.action == Action.RESTORE:
            settled.rejected_by.pop(photo, None)
            settled.restored.add(photo)
    return settled


def decided_boxes(decisions: Sequence[Decision]) -> dict[str, list[Box]]:
    """By frame. They take the place of any annotation's."""
    latest = {d.id: d.boxes for d in standing(decisions) if d.action in BOXING}
    return {frame: in_order(boxes or ()) for frame, boxes in latest.items()}


def decided_sightings(decisions: Sequence[Decision]) -> dict[str, list[Box]]:
    """By frame, the finder's boxes that curators have decided on, each with any label they gave.

    They say nothing of the frame's other insects, so a finder does not learn from them.
    """
    own = standing(decisions)
    labels = {one.id: one.label for one in own if one.action in LABELLING}
    boxes = defaultdict(list)
    for one in own:
        if one.crop_of and one.boxes:
            boxes[one.crop_of].append(one.boxes[0]._replace(label=labels.get(one.id)))
    return {frame: in_order(own) for frame, own in boxes.items()}


def set_apart(decisions: Sequence[Decision]) -> set[str]:
    """The photos that a curator has called no copy."""
    latest = {d.id: d.action for d in standing(decisions) if d.action in ON_A_COPY}
    return {photo for photo, action in latest.items() if action == Action.NOT_A_COPY}


def _as_changes(decisions: Sequence[Decision], earlier: Sequence[Decision]) -> Iterator[Decision]:
    """A card has hundreds of boxes, and a line for each that a curator moves."""
    last = {one.id: one.boxes for one in earlier if one.action in BOXING}
    for decision in decisions:
        change = {}
        if decision.action in BOXING:
            if (before := last.get(decision.id)) is not None:
                now = decision.boxes or ()
                change = {"boxes": _without(now, before), "removed": _without(before, now)}
            last[decision.id] = decision.boxes
        yield decision.model_copy(update=change)


def _whole(decision: Decision, before: tuple[Box, ...] | None) -> Decision:
    if decision.removed is None:
        return decision
    if before is None:
        raise ValueError("it changes boxes that no earlier line gives")
    boxes = _without(before, decision.removed) + (decision.boxes or ())
    return decision.model_copy(update={"boxes": boxes, "removed": None})


def _without(boxes: Iterable[Box], others: Iterable[Box]) -> tuple[Box, ...]:
    return tuple(filterfalse(set(others).__contains__, boxes))


def _read(workspace: Workspace) -> bytes:
    return workspace.decisions.read_bytes() if workspace.decisions.exists() else b""
