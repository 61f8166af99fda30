"""What the network saw, as each page and command tells it."""

import csv
import json
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from pipeline.sightings.state import SurveyState
from pipeline.workspace.runs import Run
from quality.report.page import write_report
from testbed.site import BEETLE
from tests.browsing import DESKTOP, PHONE, fits
from tests.cards import key

OVER = f"Over its threshold: {BEETLE} at trap1 (=North {{{{ 7*7 }}}})."


@pytest.mark.parametrize("size", [PHONE, DESKTOP])
def test_alerts_lead_the_report_and_counts_follow_with_pictures(outbreak_night, browser, size):
    page = browser.new_page(viewport=size)
    page.goto(outbreak_night.workspace.latest_report.as_uri())

    expect(page.locator(".verdict").first).to_contain_text(OVER)
    expect(page.locator(".advice").first).to_have_text("Scout <b>now</b>")
    expect(page.locator("h2").first).to_have_text("What was seen")
    beetles = page.locator(".pest").first
    expect(beetles).to_contain_text("5 in 7 days (threshold 3)")
    days = beetles.locator(".days i").evaluate_all("days => days.map(day => day.title.slice(8))")
    assert days[-6:] == ["01: 3", "02: not surveyed", "03: not surveyed", "04: 2", "05: 0", "06: 0"]
    assert (
        beetles.locator("img").evaluate_all("all => all.map(i => i.naturalWidth > 20)") == [1] * 4
    )
    assert fits(page)
    assert BEETLE in outbreak_night.workspace.latest_counts.read_text()


def test_status_opens_with_the_alerts_for_a_week(outbreak_night):
    assert outbreak_night.pestline("status").stdout.startswith(f"Alert: {OVER}")
    alerts = json.loads(outbreak_night.pestline("status", "--json").stdout)["alerts"]
    assert [(one["cause"], one["count"]) for one in alerts] == [
        ("threshold", 5),
        ("first_sighting", 3),
    ]
    later = datetime.now(UTC) + timedelta(days=8)
    assert SurveyState.load(outbreak_night.workspace).recent_alerts(later) == []


def test_an_inactive_device_is_not_silent(outbreak):
    outbreak.workspace.devices.write_text("device,active\ntrap2,no\n")
    Run(started=datetime.now(UTC) + timedelta(days=5)).save(outbreak.workspace)
    write_report(outbreak.workspace, has_remote=True)
    assert (
        "Devices have gone silent: trap1 (5 days)." in outbreak.workspace.latest_report.read_text()
    )


def test_counts_are_given_as_a_table_as_json_and_as_spreadsheets(outbreak_night, tmp_path):
    def counts(*options, **more):
        return outbreak_night.pestline("counts", *options, **more)

    assert counts().stdout.splitlines()[2].split() == ["2025-06-03", "trap2", "insect", "2"]
    lines = counts("--json", "--since", "2025-06-05", "--device", "trap1").stdout.splitlines()
    assert [json.loads(line) for line in lines] == [
        {"date": "2025-06-05", "device": "trap1", "label": "insect", "count": 2, "unsure": 0},
        {"date": "2025-06-06", "device": "trap1", "label": "insect", "count": 0, "unsure": 0},
    ]
    assert "There are: trap1, trap2" in counts("--device", "trap 1", fails=True).stderr

    assert "5 counts and 19 sightings" in counts("--csv", tmp_path / "out").stdout
    with (tmp_path / "out/sightings.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert len({row["track"] for row in rows}) == 9
    last = [row for row in rows if row["file"] == key("05 2200")]
    assert {(row["site"], row["found_by"]) for row in last} == {("'=North {{ 7*7 }}", "contrast")}
    assert sorted(row["labelled_by"] for row in last) == [""] * 2 + ["source"] * 5


def test_explain_shows_a_frames_sightings(outbreak_night):
    said = outbreak_night.pestline("explain", key("05 2200")).stdout
    assert "for 2025-06-05: 7 sightings, 2 of them new, by contrast" in said
    assert said.count(f"{BEETLE}, by its source") == 5
    assert said.count("counted on 2025-06-01") == 3
