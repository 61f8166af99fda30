"""All that a curator looks at, at one moment: the photos, the model's opinions and the queues."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import pandas as pd

from pipeline.dataset.decisions import Decision
from pipeline.dataset.manifest import Status
from pipeline.dataset.proposals import Proposal, Proposals
from pipeline.formats.columns import among
from pipeline.workspace.paths import Workspace
from quality.review.curated import Curated
from quality.review.opinions import Opinions, read_predictions
from quality.review.queues import Queue, build_queues, spot_checks


@dataclass(frozen=True)
class Desk:
    curated: Curated
    opinions: Opinions
    proposals: dict[str, Proposal]  # By frame, the most useful first.

    @classmethod
    def load(cls, workspace: Workspace) -> Self:
        curated = Curated.load(workspace)
        proposals = {
            one.id: one
            for one in (Proposals.find(workspace.proposals) or Proposals()).frames
            if workspace.review_frame(one.id).exists() and curated.knows(one.id)
        }
        return cls(curated, Opinions(curated, read_predictions(workspace)), proposals)

    def after(self, log: Sequence[Decision]) -> Self:
        """With this log in place of its own. What depends on the night alone is kept."""
        return replace(self, curated=Curated(self.curated.inventory, log))

    @cached_property
    def spot_checks(self) -> pd.Index:
        return spot_checks(self.curated)

    @cached_property
    def hidden(self) -> pd.Index:
        """Open spot checks and their relatives, of which the model must say nothing."""
        groups = self.curated.photos.group
        return groups.index[among(groups, groups[self.spot_checks])]

    @cached_property
    def photos(self) -> pd.DataFrame:
        """With what the model says."""
        photos, said = self.curated.photos, self.opinions.table
        said = said[~among(said.index, self.hidden)].reindex(photos.index)
        said = said.assign(unknown=said.unknown.eq(True), sure=said.sure.eq(True))
        return pd.concat([photos, said], axis="columns")

    @cached_property
    def queues(self) -> dict[Queue, pd.Index]:
        return build_queues(self.curated, self.photos, self.spot_checks, list(self.proposals))

    def predicted(self, photo: str) -> str | None:
        predicted = self.photos.predicted.get(photo)
        return predicted if isinstance(predicted, str) else None

    @cached_property
    def has_frames(self) -> bool:
        return bool(self.proposals) or bool((self.photos.status == Status.FRAME).any())
