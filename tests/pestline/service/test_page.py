"""The growers' page, in a browser."""

from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from pestline.night.local_airflow import is_listening
from testbed.machine import free_port, wait_for
from testbed.site import BEETLE, MOTH, insect, trap_frame
from tests.browsing import DESKTOP, PHONE, fits


@contextmanager
def served(site, browser, size):
    port = free_port()
    with site.start("serve", "--port", str(port)) as process:
        try:
            wait_for(lambda: is_listening(port), "the service")
            page = browser.new_page(viewport=size)
            page.goto(f"http://127.0.0.1:{port}")
            yield page
        finally:
            process.terminate()


def pick(page, data):
    file = {"name": "photo.jpg", "mimeType": "image/jpeg", "buffer": data}
    page.get_by_label("Pick a photo").set_input_files(file)


def test_a_photo_gets_todays_name_and_its_advice_and_each_fault_plain_words(
    trained, browser, monkeypatch
):
    monkeypatch.setenv("PESTLINE_TOKEN", "secret")
    with served(trained, browser, PHONE) as page:
        answer = page.locator("#answer")
        pick(page, insect(0))
        expect(answer).to_contain_text("The access code is missing or wrong")
        page.get_by_label("Access code").fill("secret")
        page.get_by_label("Access code").blur()
        expect(answer).to_contain_text("% sure.")

        name, advice = "<i>Chilo</i>" * 6, "Flood the <b>field</b>."
        row = f"{name},{page.inner_text('h2')},{advice}"
        trained.workspace.taxonomy.write_text(f"class,synonyms,advice\n{row}\n")
        pick(page, insect(0))
        expect(page.locator("h2")).to_have_text(name)
        expect(answer).to_contain_text(advice)
        assert fits(page)

        held = []
        page.route("**/predict", lambda route: held.append(route))
        with page.expect_request("**/predict"):
            pick(page, insect(1))
        expect(answer).to_have_text("Looking…")
        wait_for(lambda: page.wait_for_timeout(10) or held, "the request")
        held[0].abort()
        expect(answer).to_contain_text("The service could not be reached")
        page.unroute("**/predict")

        pick(page, b"some words")
        expect(answer).to_have_text("That file is not a photo. Pick another.")
        expect(page.locator("figure")).to_be_hidden()

        unknown = {"unknown": True, "label": BEETLE, "confidence": 0.6, "top5": []}
        page.route("**/predict", lambda route: route.fulfill(json=unknown))
        pick(page, insect(2))
        expect(page.locator("h2")).to_have_text("Not recognised")
        assert BEETLE not in answer.inner_text()


@pytest.mark.parametrize("size", [PHONE, DESKTOP])
def test_a_frame_gets_its_boxes_and_counts(trap_night, browser, size):
    with served(trap_night, browser, size) as page:
        page.get_by_label("A trap's card or sheet").check()
        with page.expect_response("**/detect") as reply:
            pick(page, trap_frame(99)[0])
        insects = reply.value.json()["insects"]
        expect(page.locator("h2")).to_have_text(f"{len(insects)} insects found")
        expect(page.locator("rect")).to_have_count(len(insects))
        counts = [line.split(" ", 1) for line in page.locator("li").all_inner_texts()]
        assert sum(int(count) for count, _ in counts) == len(insects)
        assert {name for _, name in counts} <= {BEETLE, MOTH, "not recognised"}
        assert fits(page)
        page.get_by_role("link", name="a manual").click()
        expect(page.get_by_text("POST /detect")).to_be_visible()
        assert fits(page)
