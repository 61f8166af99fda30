"""Links depend on the photos alone, and a night costs only its new photos."""

import shutil

import pytest
from PIL import ImageOps

from pestline.demo.insects import draw_insect
from pipeline.dataset.links import read_links
from pipeline.dedupe import stage
from pipeline.errors import PestlineError
from pipeline.params import DatasetParams, WorkersParams
from pipeline.store.places import PhotoPlace
from pipeline.workers import Workers
from pipeline.workspace.outputs import OutputWriter
from testbed.site import BEETLE
from tests.nights import Nights, dropped


def pictures(seeds):
    photos = {seed: draw_insect(BEETLE, seed) for seed in seeds}
    return {f"{seed}-{n}.jpg": photos[seed].reduce(n) for seed in seeds for n in (1, 2, 3)}


def test_links_are_the_same_for_any_listing_order_shards_and_workers(nights, tmp_path, monkeypatch):
    photos = pictures(range(5))
    assert len(dropped(nights.run(photos))) == 10
    monkeypatch.setattr("pipeline.store.writer.SHARD_FILES", 4)
    with Workers(WorkersParams(processes=3)) as workers:
        other = Nights(tmp_path / "other", workers)
        other.run({f"{99 - n}.jpg": photo for n, photo in enumerate(photos.values())})
    assert other.links() == nights.links()


def test_a_family_judged_in_rounds_gets_the_links_that_it_gets_in_one_go(
    nights, tmp_path, monkeypatch
):
    photo = draw_insect(BEETLE, 1, (800, 600))
    crops = {f"{x}.jpg": photo.crop((x, 0, x + 480 - x // 20, 600)) for x in range(0, 320, 40)}
    assert 2 <= len(dropped(nights.run(crops))) < len(crops) - 1
    monkeypatch.setattr("pipeline.dedupe.matching._JUDGED_AT_ONCE", 2)
    other = Nights(tmp_path / "other", nights.workers)
    other.run(crops)
    assert other.links() == nights.links()


def test_a_store_that_changed_without_a_new_photo_leaves_the_links_as_they_are(nights):
    photos = pictures([1])
    nights.run(photos)
    before = nights.links()
    nights.run({"again.jpg": photos["1-1.jpg"], "notes.txt": b"hello"}, size=500)
    assert nights.links() == before


def test_a_night_sends_workers_only_its_new_photos_and_what_they_resemble(nights, monkeypatch):
    nights.run(pictures(range(6)))
    nights.ingest({"new.jpg": draw_insect(BEETLE, 2).reduce(4)})
    loaded = set()
    load = PhotoPlace.load
    monkeypatch.setattr(PhotoPlace, "load", lambda place: loaded.add(place) or load(place))
    stage.dedupe(nights.workspace, DatasetParams(), nights.workers)
    assert 2 <= len(loaded) <= 4


def test_a_clone_which_has_no_caches_finds_the_same_links(nights, tmp_path):
    clone = Nights(tmp_path / "clone", nights.workers)
    for site in (nights, clone):
        site.run(pictures([1, 2]))
    shutil.rmtree(clone.workspace.cache)
    for site in (nights, clone):
        assert (
            dropped(site.run({"new.jpg": draw_insect(BEETLE, 2).reduce(4)}))["new.jpg"] == "2-1.jpg"
        )
    assert clone.links() == nights.links()


def test_a_run_that_stopped_between_its_two_files_resumes_to_the_same_links(
    nights, tmp_path, monkeypatch
):
    nights.run(pictures([1, 2]))
    stopped = Nights(tmp_path / "stopped", nights.workers)
    write = OutputWriter.write

    def stop_before_the_list(output, name, data):
        if name.startswith("photos-"):
            raise KeyboardInterrupt
        write(output, name, data)

    with monkeypatch.context() as patched:
        patched.setattr(OutputWriter, "write", stop_before_the_list)
        with pytest.raises(KeyboardInterrupt):
            stopped.run(pictures([1, 2]))
    stopped.run({})
    assert stopped.links() == nights.links()


def test_a_new_version_of_the_stage_matches_everything_again(nights, monkeypatch):
    nights.run(pictures([1]))
    before = read_links(nights.workspace.links)
    monkeypatch.setattr(stage, "stage_version", lambda _: 99)
    nights.run({})
    assert all("-v99-" in name for name in nights.links())
    assert read_links(nights.workspace.links).equals(before)


def test_damaged_links_stop_the_stage(nights):
    nights.run(pictures([1]))
    next(nights.workspace.links.glob("links-*")).write_bytes(b"damaged")
    with pytest.raises(PestlineError, match="damaged"):
        nights.run({})


def test_a_dask_cluster_gives_the_same_links(nights, tmp_path):
    distributed = pytest.importorskip("distributed")
    nights.run(pictures([1, 2]))
    with (
        distributed.LocalCluster(
            host="127.0.0.1", n_workers=1, threads_per_worker=2, dashboard_address="127.0.0.1:0"
        ) as cluster,
        Workers(WorkersParams(dask_scheduler=cluster.scheduler_address)) as workers,
    ):
        remote = Nights(tmp_path / "remote", workers)
        remote.run(pictures([1, 2]))
    assert remote.links() == nights.links()


class InThisProcess:
    count = 1

    def map(self, work, jobs, rescue=None):
        return map(work, jobs)


def test_what_needs_no_fitting_gets_none(tmp_path, monkeypatch):
    """Overlapping frames of one visit, and a mirrored copy."""
    monkeypatch.setattr("pipeline.dedupe.comparison.overlay", None)
    ground, other = draw_insect(BEETLE, 1, (800, 600)), draw_insect(BEETLE, 2)
    flight = {
        f"drone-202506011200{x // 20:02d}.jpg": ground.crop((x, 0, x + 600, 600))
        for x in (0, 80, 160)
    }
    copies = {"a.jpg": other, "a-mirrored.jpg": ImageOps.mirror(other)}

    manifest = Nights(tmp_path, InThisProcess()).run(flight | copies)

    assert dropped(manifest) == {"a-mirrored.jpg": "a.jpg"}
    assert manifest.group[list(flight)].nunique() == 1
