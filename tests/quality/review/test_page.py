"""`pestline review` as curators use it, with the real MongoDB, FiftyOne and Chromium."""

import re

import pytest
from playwright.sync_api import expect

from pestline.demo.insects import as_jpeg, draw_insect
from pipeline.dataset.decisions import read_decisions
from pipeline.dataset.manifest import last_passed
from testbed.machine import wait_for
from testbed.site import BEETLE, HOPPER, MOTH, WEEVIL, insect
from tests.quality.review.reviewing import (
    LAPTOP,
    button,
    click,
    logged,
    relabel,
    reviewing,
    samples,
    search,
    select,
    show,
    tiles,
    told,
)

pytestmark = pytest.mark.usefixtures("own_mongod")


def test_two_curators_work_through_a_night_with_retraining_and_a_restart(trained, browser):
    with reviewing(trained, "first") as review, samples(trained) as collection:
        page, other = review.page(browser), review.page(browser)
        other.get_by_label("Your name").fill("second")
        other.reload()
        for one in (page, other):
            search(one, f"{WEEVIL}/0.jpg")
            select(one, 0)

        relabel(page, MOTH)
        first = logged(trained, 1)
        assert (first.who, first.label, first.earlier) == ("first", MOTH, WEEVIL)
        click(other, "Confirm label")
        told(other, f"first has decided to relabel '{WEEVIL}/0.jpg' in uploads as {MOTH}")
        expect(other.get_by_title(f"label: {MOTH}")).to_be_visible()
        relabel(other, HOPPER)
        assert (logged(trained, 2).who, logged(trained, 2).earlier) == ("second", MOTH)

        click(page, "Confusion matrix")
        cell = page.get_by_role("dialog").get_by_title("taken for").first
        count = int(cell.inner_text())
        cell.click()
        expect(page.get_by_text(re.compile(f"taken for .*: {count}\\."))).to_be_visible()
        expect(tiles(page)).to_have_count(count)

        # A tick from before the night stays on its photo, and each photo is still there once.
        search(other, f"{WEEVIL}/1.jpg")
        select(other, 0)
        expect(button(other, "Reject")).to_be_enabled()
        trained.upload_insects(BEETLE, [300])
        trained.pestline("run")
        wait_for(lambda: collection.find_one({"key": f"{BEETLE}/300.jpg"}), "the night's photos")
        assert collection.count_documents({}) == len(trained.manifest())
        click(other, "Reject")
        told(other, re.compile("Saved|now has the label"))
        if len(read_decisions(trained.workspace)) == 2:  # The new model predicts another class.
            click(other, "Reject")
        keys = trained.manifest().set_index("id").key
        assert keys[logged(trained, 3).id] == f"{WEEVIL}/1.jpg"
        other.close()

    assert last_passed(trained.workspace).set_index("id").label[first.id] == HOPPER
    told(page, "cannot be reached")
    with reviewing(trained, "first", review.port):
        show(page, "Decided (2)", 2)
        expect(button(page, "Waiting classes (2)")).to_be_visible()
        for label in (MOTH, WEEVIL):
            select(page, 1)
            click(page, "Take back")
            expect(tiles(page).nth(1).get_by_title(f"label: {label}")).to_be_visible()
        expect(button(page, "Waiting classes (3)")).to_be_visible()
        tiles(page).nth(1).click()
        bar = page.get_by_role("toolbar", name="The enlarged photo")
        expect(bar.get_by_role("button", name="%")).to_have_count(3)
        bar.get_by_role("button", name=re.compile(f"{BEETLE} .*%")).click()
        assert (logged(trained, 6).id, logged(trained, 6).label) == (first.id, BEETLE)
    assert review.outside_requests == []


def test_each_click_does_what_it_says(site, browser):
    site.upload_insects(BEETLE, range(3))
    site.upload_insects(MOTH, range(10, 40), folder="unlabelled")
    site.upload("other/half.jpg", as_jpeg(draw_insect(BEETLE, 0, (320, 240)).reduce(2)))
    site.upload(f"{BEETLE}/half.jpg", as_jpeg(draw_insect(BEETLE, 1, (320, 240)).reduce(2)))
    site.upload_all({f"bursts/unlabelled/20250601_22000{n}.jpg": insect(50 + n) for n in range(3)})
    site.workspace.taxonomy.write_text(f"class\n{MOTH}\n{HOPPER}\n")
    ids = site.assemble().id

    with reviewing(site, "default") as review:
        page = review.page(browser)
        click(page, f"It is {BEETLE}")  # Conflicts come first, a case to a row.
        assert (logged(site, 1).id, logged(site, 1).label) == (ids[f"{BEETLE}/0.jpg"], BEETLE)
        click(page, "Close")
        page.get_by_label("Your name").fill("Jürgen")
        for one in page.locator(".review-panel button:not(.review-undo)").all():
            box = one.bounding_box()
            assert box["y"] + box["height"] <= LAPTOP["height"]
            assert one.evaluate("one => one.scrollWidth <= one.clientWidth")

        click(page, "Dropped copies (2)")
        page.locator("section", has_text=f"{BEETLE}/half.jpg").get_by_text("Yes, a copy").click()
        assert logged(site, 2).action == "is_a_copy"
        click(page, "Close")
        search(page, "other/ha")
        select(page, 0)
        click(page, "Reject")
        told(page, f"left out already, as a copy of '{BEETLE}/0.jpg'")

        search(page, "22000", 3)
        select(page, 0)
        page.get_by_label("Class", exact=True).fill(MOTH)
        click(page, f"Label its burst of 3 as {MOTH}")
        assert logged(site, 5).label == MOTH

        # The edit in Annotate is the last thing done, and a double click takes back only that.
        search(page, f"{BEETLE}/2")
        tiles(page).first.click()
        page.get_by_text("Annotate", exact=True).click()
        page.locator("#modal").get_by_text(BEETLE, exact=True).last.click()
        page.locator("#modal").get_by_role("combobox").last.click()
        page.get_by_role("option", name=HOPPER).click()
        assert (logged(site, 6).label, logged(site, 6).who) == (HOPPER, "Jürgen")
        page.mouse.click(5, 300)
        edit = f"relabel '{BEETLE}/2.jpg' in uploads as {HOPPER}"
        button(page, f"Undo: {edit}").dblclick(delay=150)
        told(page, f"Undone: {edit}")
        click(page, "Redo")
        told(page, f"Redone: {edit}")
        assert [one.action for one in read_decisions(site.workspace)[6:]] == ["undo", "relabel"]

        show(page, "Rejected photos (0)", 0)
        expect(page.get_by_text("This queue is empty.")).to_be_visible()
        click(page, "Unlabelled (30)")
        select(page, 0)
        page.locator("[data-cy=sidebar-field-arrow-enabled-status]").click()
        page.locator("[data-cy=checkbox-unlabelled]").click()  # A filter, which unticks it.
        expect(button(page, "Reject")).to_be_disabled()

        page.locator("[data-cy=checkbox-unlabelled]").click()
        expect(page.get_by_text("30 samples", exact=True)).to_be_visible()
        select(page, 15)  # The grid scrolls to it.
        page.context.set_offline(True)
        relabel(page, "synthetic gray moth")
        told(page, "Nothing was saved")
        page.context.set_offline(False)
        click(page, "Relabel")
        told(page, f"Did you mean '{MOTH}'?")
        click(page, "Make the new class")
        assert logged(site, 9).label == "synthetic gray moth"
        expect(page.get_by_title("label: synthetic gray moth")).to_be_in_viewport()
