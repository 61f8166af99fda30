"""Surveys frames: find their insects, follow these among the stored frames, name the new ones."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from pipeline.dataset.decisions import Decision, decided_boxes, decided_sightings
from pipeline.dataset.frames import boxes_in
from pipeline.formats.columns import among, looked_up
from pipeline.photos.boxes import Box, as_edges, overlapping
from pipeline.photos.pixels import encode_small
from pipeline.sightings.revision import Role, crop_ids, revise, with_tracks
from pipeline.sightings.tables import (
    CURATOR,
    EDGES,
    FILE,
    NAME,
    SOURCE,
    Part,
    Survey,
    given_names,
)
from pipeline.sightings.windows import before_new, windows
from pipeline.store.index import Store
from pipeline.store.originals import originals
from pipeline.workspace.paths import Workspace
from training.survey.jobs import SAME_INSECT, FrameToSurvey
from training.survey.sighted import COLUMNS, STORED, CropFolder, as_boxes
from training.survey.surveyor import Surveyor


@dataclass(frozen=True)
class FrameSurvey:
    workspace: Workspace
    store: Store
    surveyor: Surveyor
    decisions: list[Decision]
    due: pd.Index  # All the photos that this run surveys.

    def part(self, survey: Survey, new: pd.DataFrame, leaving: pd.Index, waiting: pd.Index) -> Part:
        """For the `new` frames that can be fetched. Those `waiting` are for a later part."""
        before = survey.used_files
        before = before[before.is_frame & ~among(before.index, waiting)]
        with self.workspace.scratch() as scratch:
            crops = CropFolder(scratch)
            boxes = self._sighted(new, Role.NEW, crops)
            new = new.loc[list(boxes)].assign(found=[len(own) for own in boxes.values()])
            new["found_by"] = self._finders(new)
            is_replaced = among(before.index, new.index.append(leaving))
            replaced = before[is_replaced]
            around = list(windows(new, replaced, before[~is_replaced]))
            tracked = [
                with_tracks(own) for own in self._boxes_of(around, boxes, survey, crops) if len(own)
            ]
            if not tracked:
                return Part(pd.DataFrame(), pd.DataFrame(), new.reset_index())
            revised = [
                revise(own, survey.tracks, replaced.index, self.due, self._decided_crops)
                for own in tracked
            ]
            rows, best = (pd.concat(tables) for tables in zip(*revised, strict=True))
            named = self._named(looked_up(best, new[["found_by"]], "photo"), crops)
        kept = rows.drop(named.index)
        kept["picture"] = pd.Series(survey.pictures(kept.index[kept.crop.notna()]), dtype="object")
        tracks = pd.concat([kept, named.join(rows[["is_counted", "first"]])])
        known = survey.tracks[~(survey.tracks.is_void | among(survey.tracks.index, tracks.index))]
        names = pd.concat([tracks[NAME], known[NAME]])
        seen = pd.concat(own.loc[own.role == Role.NEW, STORED] for own in tracked)
        seen = looked_up(looked_up(seen, new[FILE], "photo"), names, "track")
        return Part(seen, tracks.reset_index(names="track"), new.reset_index())

    def _sighted(
        self, files: pd.DataFrame, role: Role, crops: CropFolder
    ) -> dict[str, pd.DataFrame]:
        given = {photo: boxes_in(text) for photo, text in files.boxes.dropna().items()}
        decided = decided_sightings(self.decisions)
        marked = {
            photo: _marked(given.get(photo, []), decided.get(photo, [])) for photo in files.index
        }
        frames = (
            FrameToSurvey(photo, data, marked[photo], photo in given)
            for photo, data in originals(self.workspace, self.store, files.index)
        )
        boxes = {}
        for photo, sighted in self.surveyor.sight(frames, len(files)):
            crops.put(photo, sighted.crops)
            boxes[photo] = as_boxes(photo, sighted, marked[photo], decided.get(photo, []), role)
        return boxes

    def _finders(self, files: pd.DataFrame) -> pd.Series:
        people = np.where(files.index.isin(list(decided_boxes(self.decisions))), CURATOR, SOURCE)
        return pd.Series(people, files.index).where(files.boxes.notna(), self.surveyor.finder_id)

    def _boxes_of(
        self,
        around: list[pd.DataFrame],
        new: dict[str, pd.DataFrame],
        survey: Survey,
        crops: CropFolder,
    ) -> Iterator[pd.DataFrame]:
        """Of each window, in order: stored ones, new ones, and a new finder's baseline."""
        if not around:
            return
        last = pd.concat(map(before_new, around))
        last = last[last.found_by != self.surveyor.finder_id].assign(boxes=None)
        baselines = self._sighted(last, Role.BASELINE, crops)
        old = [photo for window in around for photo in window.index[~window.is_new]]
        stored = [rows.assign(role=Role.STORED) for rows in survey.sightings(old, STORED)]
        if not (tables := [*stored, *new.values(), *baselines.values()]):
            return
        boxes = pd.concat(tables, ignore_index=True).reindex(columns=COLUMNS)
        places = pd.concat(
            window[["device", "taken"]].assign(window=n) for n, window in enumerate(around)
        )
        boxes = boxes.join(places.assign(place=range(len(places))), on="photo")
        yield from (own for _, own in boxes.sort_values("place", kind="stable").groupby("window"))

    @cached_property
    def _decided_crops(self) -> set[str]:
        return {decision.id for decision in self.decisions}

    def _named(self, best: pd.DataFrame, crops: CropFolder) -> pd.DataFrame:
        """By track: the crop that shows it best, and its name."""
        best = best.reset_index(drop=True)
        best["picture"] = crops.of(best)
        top = best.drop_duplicates("track").set_index("track")
        given = top[top.label.notna()]
        shown = best[~best.track.isin(given.index)].groupby("track").picture.agg(list)
        names = [
            given_names(given.label, given.found_by.mask(given.is_decided.eq(True), CURATOR)),
            self.surveyor.name(shown.index, shown),
        ]
        small = [encode_small(picture.content()) for picture in top.picture]
        evidence = top[["photo", *EDGES]].assign(crop=crop_ids(top), picture=small)
        return evidence.join(pd.concat(names))


def _marked(given: list[Box], decided: list[Box]) -> list[Box]:
    """A sighting that a curator decided on keeps its own box, by which the decision finds it."""
    if not decided:
        return given
    same = {at for at, _, _ in overlapping(as_edges(given), as_edges(decided), SAME_INSECT)}
    return [*decided, *(box for at, box in enumerate(given) if at not in same)]
