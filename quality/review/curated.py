"""The manifest with the decisions made since, and what a curator's request then means."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import Self

import pandas as pd

from pipeline.dataset.decisions import (
    BOXING,
    LABELLING,
    Action,
    Decision,
    read_decisions,
    set_apart,
    settle,
    standing,
)
from pipeline.dataset.manifest import Status, one_row_a_photo, read_manifest
from pipeline.dataset.taxonomy import Taxonomy, class_key, is_label, tidy
from pipeline.errors import PestlineError
from pipeline.formats.columns import among
from pipeline.photos.boxes import Box
from pipeline.sightings.individuals import Census
from pipeline.sightings.tables import EDGES, Survey
from pipeline.workspace.paths import Workspace


@dataclass(frozen=True)
class Request:
    """What a curator asks for one photo."""

    name: str  # How a refusal speaks of it, such as "row 3".
    id: str
    action: Action
    label: str | None = None
    queue: str | None = None
    boxes: tuple[Box, ...] | None = None


class Curated:
    def __init__(
        self,
        manifest: pd.DataFrame,
        taxonomy: Taxonomy,
        log: Sequence[Decision] = (),
        survey: Survey | None = None,
    ) -> None:
        self.survey = survey
        self.manifest = manifest
        self.taxonomy = taxonomy
        self.photos = one_row_a_photo(manifest)
        self.standing = standing(log)
        self.apart = set_apart(log)
        copy_of = self.photos.copy_of.dropna()
        self._copy_of: dict[str, str] = copy_of[~copy_of.index.isin(self.apart)].to_dict()
        self.settled = settle(log, self._copy_of, self._given_labels)

    @classmethod
    def load(cls, workspace: Workspace) -> Self:
        manifest = read_manifest(workspace.manifest)
        taxonomy, log = Taxonomy.load(workspace.taxonomy), read_decisions(workspace)
        return cls(manifest, taxonomy, log, Survey(workspace.sightings))

    @cached_property
    def sightings(self) -> pd.DataFrame:
        """By crop, the tracks in frames that have given no photo yet, as the survey named them."""
        if self.survey is None:
            return pd.DataFrame()
        tracks = Census(self.survey, (), self.taxonomy).individuals
        tracks = tracks[tracks.is_frame & ~among(tracks.crop, self.photos.index)]
        return tracks.reset_index().drop_duplicates("crop").set_index("crop")

    def knows(self, photo: str) -> bool:
        return photo in self.photos.index or photo in self.sightings.index

    @cached_property
    def classes(self) -> list[str]:
        """Every active class that the taxonomy, a source or a curator has named."""
        named = [
            *(taxon.name for taxon in self.taxonomy.taxa),
            *self.manifest.label.dropna().unique(),
            *self.manifest.given_label.dropna().unique(),
            *self.settled.labels.values(),
        ]
        taxa = {class_key(t.name): t for t in map(self.taxonomy.taxon, reversed(named))}
        return sorted((taxon.name for taxon in taxa.values() if taxon.active), key=str.casefold)

    @cached_property
    def _spellings(self) -> dict[str, str]:
        return {class_key(name): name for name in self.classes}

    @cached_property
    def done(self) -> set[str]:
        """Kept photos whose label needs no more looking at."""
        return self.settled.labels.keys() | self.settled.rejected_by.keys()

    @cached_property
    def latest(self) -> dict[str, Decision]:
        """For each kept photo, the latest decision on it or on a copy of it."""
        return {self.kept(decision.id): decision for decision in self.standing}

    @cached_property
    def boxings(self) -> dict[str, Decision]:
        """For each frame, the latest decision on its boxes."""
        return {decision.id: decision for decision in self.standing if decision.action in BOXING}

    def is_frame(self, photo: str) -> bool:
        return bool(self.photos.status.get(self.kept(photo)) == Status.FRAME)

    def kept(self, photo: str) -> str:
        return self._copy_of.get(photo, photo)

    def is_class(self, label: str) -> bool:
        return is_label(label) or self.taxonomy.listed(label) is not None

    def class_name(self, label: str) -> str:
        name = self.taxonomy.taxon(label).name
        return self._spellings.get(class_key(name), name)

    def decided_label(self, photo: str) -> str | None:
        label = self.settled.labels.get(self.kept(photo))
        return label and self.class_name(label)

    def label(self, photo: str) -> str | None:
        given = self.photos.label.get(photo)
        return self.decided_label(photo) or (None if pd.isna(given) else self.class_name(given))

    def decide(self, requests: Iterable[Request], who: str) -> list[Decision]:
        """The decisions to log, less those that already stand. One bad request refuses them all."""
        now = datetime.now(UTC)  # Shared, which is how `undo_last` knows a batch.
        chosen: dict[tuple[str, str], tuple[Request, Decision]] = {}
        for request in requests:
            decision = self._decision(request, who, now)
            first, other = chosen.setdefault(self._question(decision), (request, decision))
            if (other.label or other.action) != (decision.label or decision.action):
                raise PestlineError(
                    f"{first.name} and {request.name} are the same photograph, or copies of it, "
                    "and get opposite decisions; keep one"
                )
        return [decision for _, decision in chosen.values() if not self._stands(decision)]

    def undo(self, photos: Iterable[str], who: str) -> list[Decision]:
        """Takes back the latest decision on each of these photos, whoever made it."""
        kept = dict.fromkeys(map(self.kept, photos))
        return [_undoing(self.latest[photo], who) for photo in kept if photo in self.latest]

    def undo_last(self, who: str) -> list[Decision]:
        """Takes back what this curator did last, except where another has decided since."""
        own = [decision for decision in self.standing if decision.who == who]
        last = [decision for decision in own if decision.when == own[-1].when]
        newest = {decision.id: decision for decision in self.standing}
        return [_undoing(d, who) for d in last if newest[d.id].who == who]

    def _given_labels(self, photo: str) -> list[str]:
        label = self.photos.given_label.get(photo)
        return [] if pd.isna(label) else [label]

    def _decision(self, request: Request, who: str, now: datetime) -> Decision:
        if not self.knows(request.id):
            raise PestlineError(f"{request.name} is not a readable photo of this data set")
        action, label = request.action, None
        earlier: str | None = self._status(request.id)
        if action in LABELLING:
            if self.is_frame(request.id):
                raise PestlineError(f"{request.name} is a frame, of no one class; label its boxes")
            earlier = self.label(request.id)
            label = self._requested_label(request, earlier)
            if earlier:
                action = Action.CONFIRM if label == earlier else Action.RELABEL
        elif action == Action.RESTORE and earlier == Status.COPY:
            action = Action.NOT_A_COPY
        elif action == Action.NOT_A_COPY and not self._was_dropped(request.id):
            raise PestlineError(f"{request.name} was not dropped as a copy")
        frame, boxes = None, request.boxes
        if request.id not in self.photos.index:
            sighting = self.sightings.loc[request.id]
            frame, boxes = sighting.photo, (Box(*sighting[EDGES]),)
        return Decision(
            id=request.id,
            action=action,
            label=label,
            synonyms=self.taxonomy.taxon(label).synonyms if label and label == earlier else (),
            boxes=boxes,
            crop_of=frame,
            earlier=earlier,
            who=who,
            when=now,
            queue=request.queue,
        )

    def _requested_label(self, request: Request, earlier: str | None) -> str:
        label = request.label or (earlier if request.action == Action.CONFIRM else None)
        if not label:
            raise PestlineError(f"{request.name} needs a label")
        if not self.is_class(label):
            raise PestlineError(f"{request.name} needs a class, and '{tidy(label)}' is none")
        return self.class_name(label)

    def _status(self, photo: str) -> str:
        if self.kept(photo) in self.settled.rejected_by:
            return Status.REJECTED.value
        return str(self.photos.status.get(photo, Status.UNLABELLED))

    def _was_dropped(self, photo: str) -> bool:
        return photo in self._copy_of or photo in self.apart

    def _question(self, decision: Decision) -> tuple[str, str]:
        """Equal for decisions of which only one can hold."""
        if decision.action == Action.NOT_A_COPY:
            return decision.id, "apart"
        if decision.action in BOXING:
            return decision.id, "boxes"
        return self.kept(decision.id), "label" if decision.action in LABELLING else "use"

    def _stands(self, decision: Decision) -> bool:
        kept = self.kept(decision.id)
        match decision.action:
            case Action.REJECT:
                return kept in self.settled.rejected_by
            case Action.RESTORE:
                is_back = kept in self.settled.restored and kept not in self.settled.rejected_by
                return is_back or decision.earlier != Status.REJECTED
            case Action.NOT_A_COPY:
                return decision.id in self.apart
            case Action.BOXES | Action.CONFIRM_BOXES:
                last = self.boxings.get(decision.id)
                is_same = last is not None and set(last.boxes or ()) == set(decision.boxes or ())
                return is_same and decision.action in (Action.BOXES, last and last.action)
        return decision.label == self.decided_label(decision.id)


def tally(decisions: Sequence[Decision]) -> str:
    """Such as "3 relabel, 1 not a copy"."""
    counts = Counter(decision.action.replace("_", " ") for decision in decisions)
    return ", ".join(f"{count:,} {action}" for action, count in counts.items())


def _undoing(decision: Decision, who: str) -> Decision:
    earlier = decision.label or decision.action.value
    return Decision(id=decision.id, action=Action.UNDO, earlier=earlier, who=who)
