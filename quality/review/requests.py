"""What a curator's request means: the decisions to log, or why there can be none."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from pipeline.dataset.decisions import BOXING, LABELLING, ON_A_COPY, Action, Decision
from pipeline.dataset.manifest import Status
from pipeline.dataset.taxonomy import tidy
from pipeline.errors import PestlineError
from pipeline.formats.prose import count_of
from pipeline.photos.boxes import Box
from pipeline.sightings.tables import EDGES
from quality.review.curated import Curated


@dataclass(frozen=True)
class Request:
    """What a curator asks for one photo."""

    name: str  # How a refusal speaks of it, such as "row 3".
    id: str
    action: Action
    label: str | None = None
    queue: str | None = None
    boxes: tuple[Box, ...] | None = None
    is_twin: bool = False  # It names a file that was dropped for another with the same bytes.


def decide(curated: Curated, requests: Iterable[Request], who: str) -> list[Decision]:
    """The decisions to log, less those that already stand. One bad request refuses them all."""
    now = datetime.now(UTC)  # Shared, which is how a batch is known.
    asked = [(request, _decision(curated, request, who, now)) for request in requests]
    _check_rejections(curated, [request for request, _ in asked])
    chosen: dict[tuple[str, str], tuple[Request, Decision]] = {}
    for request, decision in asked:
        first, other = chosen.setdefault(_question(curated, decision), (request, decision))
        if (other.label or other.action) != (decision.label or decision.action):
            raise PestlineError(
                f"{first.name} and {request.name} are the same photograph, or copies of it, "
                "and get opposite decisions; keep one"
            )
    return [one for request, one in chosen.values() if not _stands(curated, request, one)]


def side_effects(curated: Curated, decisions: Sequence[Decision]) -> Iterator[str]:
    """What else they change, which the curator may not have had in mind."""
    on_copies = [d.id for d in decisions if d.action in LABELLING and d.id in curated.copy_of]
    if on_copies:
        example = curated.name(curated.kept(on_copies[0]))
        yield (
            "Copies share their label, so this also labels "
            f"{count_of(len(on_copies), 'kept photo')}, such as {example}."
        )


def awaits_confirming(curated: Curated, photo: str) -> bool:
    """A small class that only curators have named may be a slip of theirs."""
    latest = curated.latest.get(photo)
    return (
        latest is not None
        and latest.action == Action.RELABEL
        and curated.decided_label(photo) not in curated.inventory.named_by_others
        and curated.status(photo) == Status.WAITING
    )


def _check_rejections(curated: Curated, requests: Sequence[Request]) -> None:
    """Rejecting a dropped copy would take the kept photo out, which may be somebody else's."""
    rejections = [request for request in requests if request.action == Action.REJECT]
    meant = {request.id for request in rejections if not request.is_twin}
    for request in rejections:
        kept = curated.kept(request.id)
        if kept not in meant and kept not in curated.settled.rejected_by:
            raise PestlineError(
                f"{request.name} is left out already, as a copy of {curated.name(kept)}; "
                "reject that one if the photograph itself is to go"
            )


def _decision(curated: Curated, request: Request, who: str, now: datetime) -> Decision:
    inventory = curated.inventory
    if not curated.knows(request.id):
        raise PestlineError(f"{request.name} is not a readable photo of this data set")
    action, label, copy_of = request.action, None, None
    earlier: str | None = curated.status(curated.kept(request.id))
    if action == Action.RESTORE and request.id in curated.copy_of and earlier != Status.REJECTED:
        action = Action.NOT_A_COPY
    if action in LABELLING:
        if earlier == Status.FRAME:
            raise PestlineError(f"{request.name} is a frame, of no one class; label its boxes")
        earlier = curated.label(request.id)
        label = _requested_label(curated, request, earlier)
        if earlier:
            action = Action.CONFIRM if label == earlier else Action.RELABEL
    elif action in ON_A_COPY:
        earlier, copy_of = Status.COPY.value, _dropped_for(curated, request)
    frame, boxes = None, request.boxes
    if request.id not in inventory.photos.index:
        sighting = inventory.sightings.loc[request.id]
        frame, boxes = sighting.photo, (Box(*sighting[EDGES]),)
    return Decision(
        id=request.id,
        action=action,
        label=label,
        synonyms=inventory.taxonomy.taxon(label).synonyms if label and label == earlier else (),
        boxes=boxes,
        crop_of=frame,
        copy_of=copy_of,
        earlier=earlier,
        who=who,
        when=now,
        queue=request.queue,
    )


def _requested_label(curated: Curated, request: Request, earlier: str | None) -> str:
    label = request.label or (earlier if request.action == Action.CONFIRM else None)
    if not label:
        raise PestlineError(f"{request.name} needs a label")
    if not curated.is_class(label):
        raise PestlineError(f"{request.name} needs a class, and '{tidy(label)}' is none")
    return curated.class_name(label)


def _dropped_for(curated: Curated, request: Request) -> str | None:
    if request.id in curated.apart:
        kept = (d.copy_of for d in curated.log if d.id == request.id and d.copy_of)
        return next(kept, curated.inventory.copy_of.get(request.id))
    if request.id not in curated.copy_of:
        raise PestlineError(f"{request.name} was not dropped as a copy")
    return curated.copy_of[request.id]


def _question(curated: Curated, decision: Decision) -> tuple[str, str]:
    """Equal for decisions of which only one can hold."""
    if decision.action in ON_A_COPY:
        return decision.id, "apart"
    if decision.action in BOXING:
        return decision.id, "boxes"
    return curated.kept(decision.id), "label" if decision.action in LABELLING else "use"


def _stands(curated: Curated, request: Request, decision: Decision) -> bool:
    kept = curated.kept(decision.id)
    match decision.action:
        case Action.REJECT:
            return kept in curated.settled.rejected_by
        case Action.RESTORE:
            return decision.earlier != Status.REJECTED
        case Action.NOT_A_COPY:
            return decision.id in curated.apart
        case Action.IS_A_COPY:
            return decision.id in curated.latest and decision.id not in curated.apart
        case Action.BOXES | Action.CONFIRM_BOXES:
            last = curated.boxings.get(decision.id)
            is_same = last is not None and set(last.boxes or ()) == set(decision.boxes or ())
            return is_same and decision.action in (Action.BOXES, last and last.action)
    if request.action == Action.CONFIRM and awaits_confirming(curated, kept):
        return False
    return decision.label == curated.decided_label(decision.id)
