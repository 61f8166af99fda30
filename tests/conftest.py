import gc
import os
import shutil
import uuid
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import HealthCheck, settings
from playwright.sync_api import expect, sync_playwright

from pestline.night.steps import scheduled_step
from testbed.annotations import voc
from testbed.bucket import WatchedBucket, s3_server
from testbed.machine import isolate_environment
from testbed.site import BEETLE, FRAME_SIZE, HOPPER, MOTH, WEEVIL, Site
from tests.browsing import PATIENCE_MS, QUIET
from tests.cards import drawn, key, upload

isolate_environment()
# Tests already use every core, so idle BLAS threads and eager garbage collection only cost time.
os.environ["OPENBLAS_NUM_THREADS"] = "1"
gc.set_threshold(100_000)

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

_NO_REAL_DATA = "set PESTLINE_DATA to a folder of real photos (docs/benchmarks.md)"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs every service, so a skip there means that one is broken."""
    report = yield
    if report.skipped and os.environ.get("CI") and _NO_REAL_DATA not in str(report.longrepr):
        report.outcome = "failed"
        report.longrepr = f"A test may not be skipped in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def real_data():
    """Real photos, whose terms keep them out of the repository."""
    if not os.environ.get("PESTLINE_DATA"):
        pytest.skip(_NO_REAL_DATA)
    return Path(os.environ["PESTLINE_DATA"]).resolve()


@pytest.fixture
def site(tmp_path):
    """An empty workspace with quick parameters."""
    return Site.create(tmp_path / "site")


@pytest.fixture
def trap(tmp_path):
    """The same, for frames."""
    return Site.create(tmp_path / "trap", kind="frames")


def _after_a_night(tmp_path_factory, name, fill, untrained=False, **source):
    """Made once for all test processes."""
    shared = tmp_path_factory.getbasetemp()
    if os.environ.get("PYTEST_XDIST_WORKER"):
        shared = shared.parent
    with FileLock(shared / f"{name}.lock"):
        if not (shared / name).exists():
            site = Site.create(tmp_path_factory.mktemp("night") / "site", **source)
            fill(site)
            if untrained:
                site.pestline("run", "--until", "validate")
                scheduled_step(site.workspace, "survey", "a run", None)
                scheduled_step(site.workspace, "finish", "a run", None)
            else:
                site.pestline("run")
            site.root.rename(shared / name)
    return Site(shared / name)


@pytest.fixture(scope="session")
def first_night(tmp_path_factory):
    """A workspace after one whole night. Only read it."""

    def fill(site):
        for species, count in ((BEETLE, 20), (HOPPER, 20), (MOTH, 20), (WEEVIL, 4)):
            site.upload_insects(species, range(count))
        site.upload_insects(MOTH, [100, 101], folder="unlabelled")

    return _after_a_night(tmp_path_factory, "first-night", fill)


@pytest.fixture(scope="session")
def trap_night(tmp_path_factory):
    """One whose only source has frames, with finder-v1 and a model of their crops. Only read it."""

    def fill(site):
        site.upload_frames(range(10))
        site.upload_frames([50, 51], boxed=False)
        site.set_params(finder={"steps": 150})

    return _after_a_night(tmp_path_factory, "trap-night", fill, kind="frames")


@pytest.fixture(scope="session")
def outbreak_night(tmp_path_factory):
    """One with two traps, of which the first is over its threshold for beetles. Only read it."""

    def fill(site):
        site.workspace.taxonomy.write_text(f"class,threshold,advice\n{BEETLE},3,Scout <b>now</b>\n")
        site.workspace.devices.write_text("device,site,lat,lon\ntrap1,=North {{ 7*7 }},55.5,9.25\n")
        upload(site, {"01 2200": [0, 1], "02 0100": [0, 1, 2], "04 2200": range(5)})
        upload(site, {"05 2200": range(7), "06 2200": []})
        upload(site, {"03 1200": [11, 12]}, "trap2")
        site.upload_all(voc(key("04 2200")[:-4], FRAME_SIZE, drawn(range(5))[1]))

    return _after_a_night(tmp_path_factory, "outbreak-night", fill, untrained=True, kind="frames")


@pytest.fixture
def outbreak(outbreak_night, tmp_path):
    """A copy of `outbreak_night` that a test may change."""
    return outbreak_night.copy(tmp_path / "outbreak")


@pytest.fixture
def trained(first_night, tmp_path):
    """A copy of `first_night`, with data-v1 and model-v1, that a test may change."""
    return first_night.copy(tmp_path / "trained")


@pytest.fixture(scope="session")
def s3_endpoint():
    with s3_server() as endpoint:
        yield endpoint


@pytest.fixture
def bucket(s3_endpoint, monkeypatch):
    """A new bucket on a real S3 server, behind a proxy that counts requests and can fail them."""
    with WatchedBucket(s3_endpoint, f"test-{uuid.uuid4().hex}") as bucket:
        monkeypatch.setenv("AWS_ENDPOINT_URL", bucket.proxy.url)
        yield bucket


@pytest.fixture
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("there is no chromium on PATH")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)
