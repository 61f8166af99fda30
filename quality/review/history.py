"""Undo and redo, read from the log alone, so that they outlast a restart."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from itertools import groupby

from pipeline.dataset.decisions import Action, Decision
from pipeline.formats.prose import count_of
from quality.review.curated import Curated

Batch = list[Decision]  # What one click or one sheet decided.

_PHRASES = {
    Action.RELABEL: "relabel {} as {}",
    Action.CONFIRM: "confirm {} as {}",
    Action.NOT_A_COPY: "call {} no copy",
    Action.IS_A_COPY: "call {} a copy",
    Action.BOXES: "change the boxes of {}",
    Action.CONFIRM_BOXES: "confirm the boxes of {}",
}


def last_batch(curated: Curated, who: str) -> Batch:
    """What this curator did last, less where anybody has decided since."""
    newest = {decision.id: decision for decision in curated.standing}
    own = [d for d in curated.standing if d.who == who and _is_on_top(curated, d, newest)]
    return [decision for decision in own if decision.when == own[-1].when]


def latest_on(curated: Curated, photos: Iterable[str]) -> Batch:
    """The latest decision on each of these photos, whoever made it."""
    subjects = (photo if photo in curated.latest else curated.kept(photo) for photo in photos)
    return [curated.latest[one] for one in dict.fromkeys(subjects) if one in curated.latest]


def last_undone(log: Sequence[Decision], who: str) -> Batch:
    """What this curator can redo: nothing after a new decision, and nothing decided on since."""
    stacks: dict[str, Batch] = defaultdict(list)
    undone: list[Batch] = []
    for (curator, _), lines in groupby(log, lambda line: (line.who, line.when)):
        made, taken = [], []
        for line in lines:
            if line.action != Action.UNDO:
                made.append(line)
                stacks[line.id].append(line)
            elif stacks[line.id]:
                taken.append(stacks[line.id].pop())
        if curator != who:
            touched = {line.id for line in made + taken} if undone else set()
            undone = [[one for one in batch if one.id not in touched] for batch in undone]
        elif taken:
            undone.append(taken[::-1])
        else:
            undone = undone[:-1] if undone and _gist(made) == _gist(undone[-1]) else []
        undone = list(filter(None, undone))
    return undone[-1] if undone else []


def undoing(batch: Batch, who: str) -> Batch:
    now = datetime.now(UTC)
    return [
        Decision(id=d.id, action=Action.UNDO, earlier=d.label or d.action.value, who=who, when=now)
        for d in reversed(batch)
    ]


def redoing(batch: Batch, who: str) -> Batch:
    now = datetime.now(UTC)
    return [decision.model_copy(update={"who": who, "when": now}) for decision in batch]


def described(curated: Curated, batch: Batch) -> str:
    """Such as "relabel 6 photos as moth, reject 1 photo"."""
    labels = {d.action: d.label for d in batch}
    for decision in batch:
        if decision.label != labels[decision.action]:
            labels[decision.action] = "several classes"
    return ", ".join(
        _PHRASES.get(action, f"{action} {{}}").format(
            curated.name(batch[0].id) if len(batch) == 1 else count_of(count, "photo"),
            labels[action],
        )
        for action, count in Counter(decision.action for decision in batch).items()
    )


def _is_on_top(curated: Curated, decision: Decision, newest: dict[str, Decision]) -> bool:
    others = newest[decision.id], curated.latest[curated.subject(decision)]
    return all((one.who, one.when) == (decision.who, decision.when) for one in others)


def _gist(batch: Batch) -> list[tuple[str, Action, str | None]]:
    return [(decision.id, decision.action, decision.label) for decision in batch]
