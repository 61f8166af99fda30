"""Correcting a frame's boxes in the browser."""

from contextlib import suppress

import numpy as np
import pytest
from playwright.sync_api import TimeoutError as PlaywrightTimeout
from playwright.sync_api import expect

from pipeline.dataset.decisions import decided_boxes, read_decisions
from pipeline.dataset.proposals import Proposals
from pipeline.photos.boxes import as_edges
from testbed.machine import wait_for
from testbed.site import FRAME_SIZE, MOTH
from tests.quality.review.reviewing import button, click, logged, reviewing, select, tiles
from training.finder.frames import validated_frames
from training.finder.record import FinderRecord


class Editor:
    """FiftyOne's Annotate tab on the first tile, in the frame's own pixels."""

    def __init__(self, page, boxes):
        self.page = page
        tiles(page).first.click()
        page.get_by_text("Annotate", exact=True).click()
        expect(page.locator("[data-cy^=annotate-label-]")).to_have_count(boxes)

    def point(self, at):
        canvas = self.page.locator("[data-cy=lighter-sample-renderer-canvas]").bounding_box()
        size = np.array([canvas["width"], canvas["height"]])
        from_middle = (at - np.divide(FRAME_SIZE, 2)) * min(size / FRAME_SIZE)
        self.page.mouse.move(*([canvas["x"], canvas["y"]] + size / 2 + from_middle), steps=5)

    def pick(self, at):
        """Nothing shows when the canvas begins to take clicks."""

        def is_picked():
            self.point(at)
            self.page.mouse.down()
            self.page.mouse.up()
            with suppress(PlaywrightTimeout):
                self.page.get_by_text("Edit Detection").wait_for(timeout=5000)
                return True

        wait_for(is_picked, "a box to be picked")

    def drag(self, start, end):
        self.point(start)
        self.page.mouse.down()
        self.point(end)
        self.page.mouse.up()


@pytest.mark.usefixtures("own_mongod")
def test_boxes_are_moved_deleted_added_and_undone_and_train_the_next_finder(trap, browser):
    trap.upload_frames([0], boxed=False)
    trap.workspace.taxonomy.write_text(f"class\n{MOTH}\n")
    trap.pestline("run", "--until", "validate")
    assert trap.tags() == ["data-v1"]
    (proposal,) = Proposals.find(trap.workspace.proposals).frames
    first = proposal.boxes[0]
    middle = as_edges([first]).reshape(2, 2).mean(axis=0)

    with reviewing(trap, "first") as review:
        page, saves = review.page(browser), []
        page.on("response", lambda one: one.request.method == "PATCH" and saves.append(one.status))
        page.set_viewport_size({"width": 1500, "height": 950})
        editor = Editor(page, len(proposal.boxes))

        editor.pick(middle)
        editor.drag(middle, middle + 12)
        (moved,) = set(logged(trap, 1).boxes) - set(proposal.boxes)
        assert np.allclose(moved[:4], np.add(first[:4], 12), atol=3)

        page.keyboard.press("Delete")
        assert set(logged(trap, 2).boxes) == set(proposal.boxes[1:])

        editor.drag(first[:2], first[2:4])
        (drawn,) = set(logged(trap, 3).boxes) - set(proposal.boxes[1:])
        assert np.allclose(drawn[:4], first[:4], atol=3)

        page.locator("#modal").get_by_role("combobox").last.click()
        page.get_by_role("option", name=MOTH).click()
        assert drawn._replace(label=MOTH) in logged(trap, 4).boxes
        named = decided_boxes(read_decisions(trap.workspace))

        page.keyboard.press("Delete")
        assert len(logged(trap, 5).boxes) == len(proposal.boxes) - 1
        assert set(saves) == {200}  # Our own bookkeeping is no conflict for the editor.

        page.mouse.click(5, 450)  # Beside the enlarged frame, which closes it.
        page.get_by_role("button", name="Undo: change the boxes").click()
        assert logged(trap, 6).action == "undo"
        select(page, 0)
        click(page, "Boxes are right")
        assert logged(trap, 7).action == "confirm_boxes"
        assert decided_boxes(read_decisions(trap.workspace)) == named
        expect(button(page, "Frames (0)")).to_be_visible()

    trap.pestline("run")
    assert trap.boxes() == {"images/0.jpg": named[proposal.id]}
    assert trap.manifest().dropna(subset="crop_of").label.tolist() == [MOTH]
    (frame,) = validated_frames(trap.workspace).train
    assert FinderRecord.in_folder(trap.workspace.finder).learnt == [frame.stamp]
    assert "finder-v1" in trap.tags()
