"""Counts do not depend on how frames are spread over nights. The finder here never errs."""

import tempfile
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from hypothesis import example, given, settings
from hypothesis import strategies as st
from PIL import Image

from pestline.demo.insects import as_jpeg
from pipeline.dataset.devices import Devices
from pipeline.dataset.taxonomy import Taxonomy
from pipeline.photos.looks import SIDE
from pipeline.photos.stored import StoredPhoto
from pipeline.sightings.counts import count
from pipeline.sightings.individuals import Census
from pipeline.sightings.sheets import write_sightings
from pipeline.sightings.tables import Survey
from pipeline.store.index import Store
from pipeline.workspace.outputs import OutputWriter
from pipeline.workspace.paths import Workspace
from quality.report.seen import what_was_seen
from training.survey.frames import FrameSurvey
from training.survey.jobs import Sighted
from training.survey.surveyor import Surveyor

LOOKS = np.random.default_rng(0).integers(0, 255, (6, SIDE * SIDE), np.uint8)
EDGES = np.array([[200.0 * n, 0, 200 * n + 30, 30] for n in range(6)])
CROP = StoredPhoto.whole(as_jpeg(Image.new("RGB", (16, 16))))


class Perfect(Surveyor):
    def __init__(self, workspace, shown):
        super().__init__(workspace, None)
        self.shown = shown

    def sight(self, frames, total):
        for frame in frames:
            own = sorted(self.shown[int(frame.id)])
            yield frame.id, Sighted(EDGES[own], np.ones(len(own)), LOOKS[own], [CROP] * len(own))


def files(days):
    taken = pd.to_datetime([f"2025-06-{day + 1:02}" for day in days]).as_unit("ms")
    photos = pd.Index(map(str, days), "str", name="photo")
    facts = {"source": "frames", "device": "trap1", "width": 1200, "height": 30, "key": photos}
    states = {"is_used": True, "is_frame": True, "wrong_clock": False, "boxes": None}
    return pd.DataFrame(facts | states | dict.fromkeys(["taken", "arrival", "date"], taken), photos)


@settings(max_examples=30)
@given(st.lists(st.tuples(st.sets(st.integers(0, 5)), st.integers(0, 2)), max_size=6))
@example([])
@example([(set(), 0), (set(), 1)])
def test_each_insect_counts_on_its_first_date_in_whatever_order_frames_arrive(days):
    shown = [insects for insects, _ in days]
    with (
        tempfile.TemporaryDirectory() as folder,
        patch("training.survey.frames.originals", lambda _, __, ids: ((one, b"") for one in ids)),
    ):
        workspace = Workspace(Path(folder))
        output, survey = OutputWriter(workspace, workspace.sightings), Survey(workspace.sightings)
        for night in sorted({night for _, night in days}):
            new = files([day for day, (_, own) in enumerate(days) if own == night])
            frames = FrameSurvey(workspace, None, Perfect(workspace, shown), [], new.index)
            survey = survey.extended(output, frames.part(survey, new, new.index[:0], new.index[:0]))
        census = Census(survey, [], Taxonomy())

        new = [len(own.difference(*shown[:day])) for day, own in enumerate(shown)]
        assert count(census, survey.used_files)["count"].tolist() == new
        written = write_sightings(census, survey.used_files, Devices(), Path(folder, "all.csv"))
        assert written == sum(map(len, shown))
        seen = what_was_seen(census, Store(workspace.store), Devices(), [])
        assert (seen.catches[0].pests[0].week if days else seen) == (sum(new) if days else None)
