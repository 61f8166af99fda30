"""Unsure sightings, from the queue to the counts and the data set."""

import json

import pytest

from pipeline.sightings.individuals import Census
from pipeline.sightings.resurvey import request_resurvey
from quality.review.desk import Desk
from quality.review.queues import Queue
from testbed.site import MOTH
from tests.cards import by_day
from tests.quality.review.reviewing import click, logged, relabel, reviewing, select, show


@pytest.mark.usefixtures("own_mongod")
def test_a_label_corrects_the_count_at_once_and_makes_a_training_photo(outbreak, browser):
    outbreak.workspace.taxonomy.write_text(f"class\n{MOTH}\n")
    with reviewing(outbreak, "first") as review:
        page = review.page(browser)
        show(page, "Unsure sightings (4)", 4)
        select(page, 0)
        relabel(page, MOTH)
        decision = logged(outbreak, 1)
        show(page, "Unsure sightings (3)", 3)
        select(page, 0)
        click(page, "Reject")
        logged(outbreak, 2)

    counts = outbreak.counts()
    assert (by_day(counts, MOTH), by_day(counts, "insect")) == ({5: 1}, {3: 1, 5: 1, 6: 0})

    request_resurvey(outbreak.workspace, None, None)
    assert outbreak.survey() == counts
    photos = outbreak.manifest().set_index("id")
    assert photos.loc[decision.id, ["label", "crop_of"]].tolist() == [MOTH, decision.crop_of]
    assert decision.crop_of not in photos.boxes.dropna()  # The finder does not learn from it.


def test_a_sheet_decides_on_sightings_by_their_ids_and_an_undoing_restores_the_count(outbreak):
    before, own = outbreak.counts(), Census.load(outbreak.workspace).individuals
    crop = own.crop[own.device == "trap2"].iloc[0]
    (outbreak.root / "sheet.csv").write_text(f"id,action,label\n{crop},relabel,{MOTH}\n")

    outbreak.pestline("decide", "sheet.csv")

    assert by_day(outbreak.counts(), MOTH) == {3: 1}
    queues = Desk.load(outbreak.workspace).queues
    assert (len(queues[Queue.SIGHTINGS]), queues[Queue.DECIDED].tolist()) == (3, [crop])

    with outbreak.workspace.decisions.open("a") as log:
        log.write(json.dumps({"id": crop, "action": "undo", "who": "first"}))
    assert outbreak.counts() == before
