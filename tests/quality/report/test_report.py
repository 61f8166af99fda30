import re
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from pipeline.workspace.runs import Run, StepRecord
from quality.report.page import write_report
from testbed.site import BEETLE, insect
from tests.browsing import DESKTOP, PHONE, fits


def report(site, days_later=0, **steps):
    started = datetime.now(UTC) + timedelta(days=days_later)
    Run(started=started, nights_before=0, steps=steps).save(site.workspace)
    write_report(site.workspace, has_remote=False)
    return site.workspace.latest_report.read_text()


def test_the_report_of_a_whole_night_has_every_part(first_night):
    page = first_night.workspace.latest_report.read_text()
    assert re.findall("<h2>(.*?)</h2>", page) == [
        "What was seen",
        "The data set and the models",
        "What arrived",
        "Photos by class",
        "The gate passed",
        "The model",
        "To review",
        "Time by stage",
    ]
    assert "Released data-v1 and model-v1." in page
    assert "synthetic blue weevil (4/12)" in page
    assert "Is the model better?</b> There is none to compare with: model-v1 is the first." in page


def test_users_text_stays_text_and_nothing_is_loaded(site):
    site.upload("<img src=x>/<i>-20240601220000.jpg", insect(1))
    site.upload("<img src=x>/<script>.jpg", b"")
    site.upload("labels.csv", "file,label\na.jpg,<u>,too many\n")
    site.assemble()

    page = report(site)

    assert "&lt;img src=x&gt;" in page
    assert "label table not used: row 2" in page
    assert not re.search("<img src=x|<i>-|<script|https?://", page)


def test_the_leak_between_ip102s_own_splits_is_reported(site):
    site.set_params(sources={"uploads": {"uri": "uploads", "kind": "ip102"}})
    files = {"classes.txt": "1 moth\n", "train.txt": "a.jpg 0\n", "test.txt": "b.jpg 0\nc.jpg 0\n"}
    for key, data in (files | {"a.jpg": insect(1), "b.jpg": insect(1), "c.jpg": insect(2)}).items():
        site.upload(key, data)
    site.assemble()
    assert "uploads test 2 1 (50.0%) 1" in " ".join(re.sub("<.*?>", " ", report(site)).split())


def test_a_failure_is_reported_even_when_every_table_is_damaged(trained):
    for path in (*trained.root.glob("data/*/*"), *trained.root.glob("reports/*.json")):
        path.write_bytes(b"damaged")
    page = report(trained, ingest=StepRecord(error="A shard is damaged: run `dvc pull`."))
    assert "The run failed." in page
    assert "A shard is damaged: run <code>dvc pull</code>." in page


def test_an_unclear_folder_is_named_by_the_run_the_status_and_the_report(site):
    site.upload_insects(BEETLE, range(12))
    site.upload("2025-06-01/moth/a.jpg", insect(50))
    run = site.pestline("run", "--until", "validate")
    page = site.workspace.latest_report.read_text()
    for text in (run.stdout + run.stderr, site.pestline("status").stdout, page):
        assert "2025-06-01/moth/a.jpg" in text
        assert "*/{label}" in text


def test_silence_counts_from_a_devices_last_upload_to_the_runs_date(site):
    for seed, name in enumerate(["north-20200601220000", "south-20240620220000"]):
        site.upload(f"{BEETLE}/{name}.jpg", insect(seed))
    site.assemble()
    assert "silent" not in report(site)

    page = report(site, days_later=5)

    assert page.count("silent for 5 days") == 2
    for text in (page, site.pestline("status").stdout):
        assert "Devices have gone silent: north (5 days), south (5 days)." in text


@pytest.mark.parametrize("size", [PHONE, DESKTOP])
def test_the_report_leads_to_the_data_docs_and_to_earlier_ones_and_all_fit(trained, browser, size):
    report(trained, days_later=1)
    page = browser.new_page(viewport=size)
    page.goto(trained.workspace.latest_report.as_uri())
    assert fits(page)
    page.locator("a[href^='runs/']").click()
    expect(page.get_by_text("Released data-v1 and model-v1.")).to_be_visible()
    page.get_by_role("link", name="The Data Docs").click()
    expect(page.get_by_text("dataset.min_per_class")).to_be_visible()
    assert fits(page)
    page.get_by_role("link", name="No class waits for its minimum").click()
    expect(page.get_by_text("synthetic blue weevil (4/12)")).to_be_visible()
    assert "Failed" not in page.inner_text("body")
    assert fits(page)
