"""The survey's promises, on frames whose every insect is known. They are found by contrast."""

import json
import shutil

import pytest
from distributed import LocalCluster

from pipeline.dataset.decisions import Action, Decision, record
from pipeline.sightings.individuals import Census
from pipeline.sightings.resurvey import request_resurvey
from pipeline.sightings.state import SurveyState
from pipeline.sightings.tables import Survey
from pipeline.workers import WorkerDiedError
from quality.review import requests
from quality.review.curated import Curated
from testbed.annotations import voc
from testbed.site import BEETLE, FRAME_SIZE, MOTH, Site, insect
from tests.cards import by_day, drawn, frame, key, upload
from training.field.contrast import ContrastFinder
from training.survey import jobs, stage, surveyor


def decide(site, photo, action, label=None):
    record(site.workspace, [Decision(id=photo, action=action, label=label, who="a curator")])


def test_an_insect_counts_once_on_the_night_when_it_first_appears(trap):
    upload(trap, {"01 2200": [0, 1, 2], "01 2300": [0, 1, 2, 3], "02 0300": [0, 2, 3, 4, 5]})
    assert trap.survey() == {("2025-06-01", "trap1", "insect"): 6}

    # Nothing is new on the 2nd, the 3rd has no frames, and the card is changed on the 5th.
    stay = [0, 2, 3, 4, 5]
    upload(trap, {"02 2200": stay, "04 0900": [*stay, 6], "05 0900": [], "05 2200": [24, 26]})
    assert by_day(trap.survey()) == {1: 6, 2: 0, 4: 1, 5: 2}

    before = trap.files("data/sightings")
    trap.survey()
    assert trap.files("data/sightings") == before


def test_frames_that_arrive_late_or_are_rejected_leave_the_counts_as_they_would_have_been(trap):
    upload(trap, {"03 1200": [0, 1, 2, 3], "05 1200": [0, 1, 2, 3, 4, 5]})
    assert by_day(trap.survey()) == {3: 4, 5: 2}

    upload(trap, {"01 1200": [0, 1, 9], "04 1200": [0, 1, 2, 3, 4]})
    assert by_day(trap.survey()) == {1: 3, 3: 2, 4: 1, 5: 1}

    decide(trap, trap.manifest().set_index("key").id[key("01 1200")], Action.REJECT)
    assert by_day(trap.survey()) == {3: 4, 4: 1, 5: 1}


def test_a_card_that_is_put_back_the_other_way_round_is_no_outbreak(trap):
    upload(trap, {"01 1200": range(14)})
    upload(trap, {"02 1200": range(16), "03 1200": range(17)}, turn=180)
    assert by_day(trap.survey()) == {1: 14, 2: 2, 3: 1}


def test_cameras_that_nothing_tells_apart_are_still_counted_each_by_itself(trap):
    for camera in range(4):
        for hour in range(10, 15):
            insects = range(30 * camera, 30 * camera + hour - 4)
            name = key(f"01 {hour}0{camera}").removeprefix("trap1-")
            trap.upload(f"{camera}/{name}", frame(insects, name))
    assert trap.survey() == {("2025-06-01", "uploads", "insect"): pytest.approx(40, abs=2)}


def test_boxes_and_labels_from_people_outrank_the_finder_also_when_they_come_later(trap):
    upload(trap, {"01 1200": [0, 1, 2], "02 1200": [0, 1, 2, 3], "03 1200": [0, 1, 2, 3, 4]})
    assert by_day(trap.survey(), "insect") == {1: 3, 2: 1, 3: 1}

    trap.upload_all(voc(key("02 1200")[:-4], FRAME_SIZE, drawn([0, 1, 2, 3])[1]))
    counts = trap.survey()

    assert (by_day(counts, BEETLE), by_day(counts, "insect")) == ({1: 3, 2: 1}, {3: 1})
    individuals = Census.load(trap.workspace).individuals
    assert set(individuals.labelled_by.dropna()) == {"source"}

    trap.workspace.taxonomy.write_text(f"class,synonyms\nLeaf beetle,{BEETLE}\n")
    assert by_day(trap.counts(), "Leaf beetle") == {1: 3, 2: 1}


def test_a_frame_that_a_table_gives_to_another_device_counts_there(trap):
    upload(trap, {"01 1200": [0, 1], "02 1200": [0, 1, 2]})
    trap.survey()
    trap.upload("frames.csv", f"file,label,device\n{key('01 1200')},,trap9\n")
    assert trap.survey() == {
        ("2025-06-01", "trap9", "insect"): 2,
        ("2025-06-02", "trap1", "insect"): 3,
    }


def test_a_label_on_a_sighting_outlasts_boxes_that_its_frame_gets_later(trap):
    upload(trap, {"01 1200": [0, 1]})
    trap.survey()
    curated = Curated.load(trap.workspace)
    request = requests.Request("it", curated.inventory.sightings.index[0], Action.RELABEL, MOTH)
    record(trap.workspace, requests.decide(curated, [request], "a curator"))

    trap.upload_all(voc(key("01 1200")[:-4], FRAME_SIZE, drawn([0, 1])[1]))

    assert trap.survey() == {("2025-06-01", "trap1", label): 1 for label in (BEETLE, MOTH)}


class _Here:
    """Workers in this process, where a finder can be replaced."""

    count = 1

    def __init__(self, params):
        pass

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass

    def map(self, work, jobs, rescue=None):
        return map(work, jobs)


class _HalfBlind(ContrastFinder):
    id = "half-blind"

    def find(self, frame, least_score):
        found = super().find(frame, least_score)
        return type(found)(*(column[found.edges[:, 0] < 260] for column in found))


def test_a_new_finder_rewrites_no_count_and_finds_no_outbreak_until_asked_to(trap, monkeypatch):
    upload(trap, {"01 1200": range(12)})
    with monkeypatch.context() as patch:
        patch.setattr(stage, "Workers", _Here)
        patch.setattr(surveyor, "load_finder", lambda _: _HalfBlind())
        patch.setattr(jobs, "_finder", lambda _: _HalfBlind())
        assert by_day(trap.survey()) == {1: 8}

    upload(trap, {"02 1200": range(13)})
    assert by_day(trap.survey()) == {1: 8, 2: 1}
    upload(trap, {"03 1200": range(13)})
    assert by_day(trap.survey()) == {1: 8, 2: 1, 3: 0}

    request_resurvey(trap.workspace, None, "trap1")
    assert by_day(trap.survey()) == {1: 12, 2: 1, 3: 0}
    assert not trap.workspace.resurvey.exists()


def test_a_run_in_parts_that_is_stopped_goes_on_and_counts_the_same(trap, monkeypatch):
    upload(trap, {f"0{day} 1200": range(2 + day) for day in range(1, 6)})
    upload(trap, {"01 1200": [7], "02 1200": [7, 8]}, "trap2")
    trap.assemble()
    monkeypatch.setattr(stage, "Workers", _Here)
    monkeypatch.setattr(stage, "_FRAMES_A_PART", 2)
    write = stage.OutputWriter.write

    def stop(output, name, data):
        if name == "000002-files.parquet":
            raise KeyboardInterrupt
        write(output, name, data)

    with monkeypatch.context() as patch:
        patch.setattr(stage.OutputWriter, "write", stop)
        with pytest.raises(KeyboardInterrupt):
            stage.run(trap.workspace)
    assert by_day(trap.counts()) == {1: 3, 2: 1}

    stage.run(trap.workspace)
    assert by_day(trap.counts()) == {1: 4, 2: 2, 3: 1, 4: 1, 5: 1}


def test_a_frame_that_kills_its_worker_keeps_no_other_from_being_counted(trap, monkeypatch):
    upload(trap, {f"0{day} 1200": range(day) for day in range(1, 6)})
    deadly = trap.assemble().id[key("02 1200")]

    class Fragile(_Here):
        def map(self, work, jobs, rescue=None):
            return map(rescue, jobs)

        def alone(self, work, job):
            if job[1][0].id == deadly:
                raise WorkerDiedError
            return work(job)

    monkeypatch.setattr(stage, "Workers", Fragile)
    stage.run(trap.workspace)
    assert by_day(trap.counts()) == {1: 1, 3: 2, 4: 1, 5: 1}
    assert SurveyState.load(trap.workspace).unfetched == 1


def test_a_frame_that_cannot_be_fetched_is_missing_until_it_can(bucket, tmp_path):
    site = Site.create(tmp_path / "site", uri=bucket.uri("uploads"), kind="frames")
    for when, insects in {"01 1200": [0, 1], "02 1200": [0, 1, 2], "03 1200": [0, 1, 2]}.items():
        bucket.upload(key(when), frame(insects, when))
    site.assemble()
    bucket.proxy.fault = lambda method, path: 403 if path.endswith(key("02 1200")) else None

    assert by_day(site.survey()) == {1: 2, 3: 1}
    assert "1 frame could not be fetched" in SurveyState.load(site.workspace).warnings[0]

    bucket.proxy.heal()
    bucket.fetched()
    assert by_day(site.survey()) == {1: 2, 2: 1, 3: 0}
    assert (bucket.fetched(), SurveyState.load(site.workspace).warnings) == ([key("02 1200")], [])

    # Surveying again must not lose what has since left the bucket.
    bucket.delete(key("01 1200"))
    request_resurvey(site.workspace, None, None)
    assert by_day(site.survey()) == {1: 2, 2: 1, 3: 0}


def test_photos_count_by_burst_and_the_model_names_only_those_without_a_label(trained):
    shutil.rmtree(trained.uploads / "unlabelled")
    names = ["20250601_120000", "20250601_120003", "20250601_150000"]
    for seed, name in enumerate(names, 200):
        trained.upload(f"unlabelled/phone_{name}.jpg", insect(seed, MOTH))
    trained.upload(f"{BEETLE}/phone_20250602_090000.jpg", insect(210, MOTH))

    counts = {where: n for where, n in trained.survey().items() if where[1]}

    assert (by_day(counts), by_day(counts, BEETLE)[2]) == ({1: 2, 2: 1}, 1)
    own = Census.load(trained.workspace).individuals.query("device == 'phone'").sort_values("date")
    model = json.loads((trained.workspace.current / "model.json").read_text())["id"]
    assert own.labelled_by.tolist() == [model, model, "source"]

    # The second photo of the burst is not the one that stands for it.
    second = trained.manifest().set_index("key").id[f"unlabelled/phone_{names[1]}.jpg"]
    decide(trained, second, Action.RELABEL, "a new moth")
    assert by_day(trained.survey(), "a new moth") == {1: 1}
    assert len(Survey(trained.workspace.sightings).used_files.query("device == 'phone'")) == 4


def test_a_dask_cluster_resurveys_as_local_workers_surveyed(trap_night, tmp_path):
    site = trap_night.copy(tmp_path / "site")
    before = Census.load(site.workspace).individuals.drop(columns="part").sort_index()
    assert before.confidence.notna().any()

    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    with LocalCluster(n_workers=1, threads_per_worker=2, processes=False, **options) as cluster:
        site.set_params(workers={"dask_scheduler": cluster.scheduler_address})
        site.pestline("resurvey")
        assert cluster.workers[0].state.executed_count > 2

    after = Census.load(site.workspace).individuals.sort_index()
    assert (after.part.min(), after.drop(columns="part").equals(before)) == (2, True)
    assert site.command("git", "status", "--short").stdout == ""


def test_a_night_whose_gate_fails_still_counts_and_alerts(outbreak):
    outbreak.set_params(dataset={"below_minimum": "fail"})
    upload(outbreak, {"07 2200": [8, 9]})

    said = outbreak.pestline("run", fails=True).stderr

    assert said.splitlines()[-1].startswith("Error: The gate failed")
    assert by_day(outbreak.counts())[7] == 2
    assert "Over its threshold" in outbreak.workspace.latest_report.read_text()
