"""The rules of `assemble`, on tables alone."""

from itertools import combinations

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.dataset.manifest import included
from pipeline.dataset.taxonomy import Taxon
from pipeline.params import DatasetParams
from tests.table_nights import TableNights, id_of


@pytest.fixture
def nights():
    return TableNights()


def test_splits_are_75_10_15_in_each_class_also_when_photos_trickle_in(nights):
    for night in range(10):
        nights.add([f"moth {night} {n}" for n in range(10)])
        nights.add([f"fly {night} {n}" for n in range(20)], "fly")
        manifest = nights.night()
    assert pd.crosstab(manifest.label, manifest.split).to_dict("index") == {
        "fly": {"train": 150, "val": 20, "test": 30},
        "moth": {"train": 75, "val": 10, "test": 15},
    }


def test_a_class_waits_for_its_minimum_of_distinct_photos():
    nights = TableNights(minimum=10)
    nights.add(range(10), "stem borer")
    nights.link(0, 1)
    nights.add(["x"], "stem borrer")
    manifest = nights.night()
    assert manifest.reason["5"].startswith("9/10")
    assert "if this is 'stem borer', make it a synonym" in manifest.reason["x"]
    assert manifest.split.isna().all()

    nights.taxa = [Taxon("Chilo", ("stem borer", "stem borrer"))]
    assert included(nights.night()).label.tolist() == ["Chilo"] * 10


def test_a_time_lapse_camera_makes_a_group_a_night_and_waits_until_it_fills_every_split(nights):
    def film(start, days):
        for time in pd.date_range(start, periods=days * 72, freq="20min"):
            nights.add([time], taken=time)
        return nights.night()

    manifest = film("2024-06-01 12:00", days=2)
    assert manifest.group.nunique() == 2
    assert manifest.reason.str.contains("too few separate visits").all()
    assert film("2024-06-03 12:00", days=1).split.value_counts().tolist() == [72, 72, 72]


def test_frames_a_moment_apart_are_one_group_also_where_an_endless_run_is_cut(nights):
    noon = pd.Timestamp("2024-06-02 12:00")
    pair = [noon - pd.Timedelta(seconds=1), noon + pd.Timedelta(seconds=1)]
    for time in [*pd.date_range("2024-06-01 00:10", periods=216, freq="20min"), *pair]:
        nights.add([time], taken=time)
    groups = nights.night().group
    assert groups[str(pair[0])] == groups[str(pair[1])]
    assert groups.nunique() == 4


def test_a_better_copy_takes_the_kept_photos_place_and_split(nights):
    nights.add(range(20))
    before = nights.night()
    small = before.index[before.split == "test"][0]
    nights.add(["sharp"], "unlabelled", side=900)
    nights.link("sharp", small, "better")
    after = nights.night()
    assert after.copy_of.dropna().to_dict() == {small: id_of("sharp")}
    assert after.loc["sharp", ["status", "label", "split"]].tolist() == ["included", "moth", "test"]


def test_the_largest_is_kept_and_then_stays_kept(nights):
    nights.add(["small"])
    nights.add(["large"], side=200)
    nights.link("small", "large")
    assert nights.night().copy_of.dropna().to_dict() == {"small": id_of("large")}
    nights.add(["huge"], side=900)
    nights.link("huge", "large")
    assert nights.night().copy_of.dropna().to_dict() == dict.fromkeys(
        ["huge", "small"], id_of("large")
    )


def test_no_photo_is_dropped_through_a_chain(nights):
    for name, side in (("a", 300), ("b", 200), ("c", 100)):
        nights.add([name], side=side)
    nights.link("a", "b")
    nights.link("b", "c")
    manifest = nights.night()
    assert manifest.copy_of.dropna().to_dict() == {"b": id_of("a")}
    assert manifest.group.nunique() == 1


def test_copies_pool_their_labels_and_a_curator_outranks_them(nights):
    nights.add(["kept"], "unlabelled", side=200)
    nights.add(["copy"], "moth")
    nights.link("kept", "copy")
    assert nights.night().label["kept"] == "moth"

    nights.add(["other"], "fly")
    nights.link("kept", "other")
    assert nights.night().status["kept"] == "conflict"

    nights.decide("copy", "relabel", "wasp")
    nights.taxa = [Taxon("Vespa", ("wasp",))]
    assert nights.night().loc["kept", ["status", "label"]].tolist() == ["waiting", "Vespa"]

    nights.decide("other", "not_a_copy")
    assert nights.night().loc["other", ["status", "label"]].tolist() == ["waiting", "fly"]
    nights.decide("other", "undo")
    assert nights.night().status["other"] == "copy"


def test_groups_of_two_splits_that_turn_out_one_retire_the_later(nights):
    nights.add(range(20))
    before = nights.night()
    train, test = (before.index[before.split == split][0] for split in ("train", "test"))
    nights.add(["bridge"])
    nights.link("bridge", train, "relative")
    nights.link("bridge", test, "relative")

    after = nights.night()

    assert after.loc[[train, "bridge", test], ["status", "split"]].to_numpy().tolist() == [
        ["included", "train"],
        ["included", "train"],
        ["retired", "test"],
    ]


def test_an_inactive_class_is_left_out_and_comes_back_in_its_splits(nights):
    nights.add(range(20))
    before = nights.night()
    nights.taxa = [Taxon("moth", active=False)]
    assert set(nights.night().status) == {"ignored"}
    nights.taxa = []
    assert nights.night().equals(before)


def test_a_held_out_device_is_all_in_test_and_the_others_keep_their_shares(nights):
    nights.params = DatasetParams(min_per_class=3, test_devices="Trap 7")
    nights.add(range(20), device="trap1")
    nights.add(range(20, 50), device="trap 7")
    manifest = nights.night()
    assert pd.crosstab(manifest.device, manifest.split).to_dict("index") == {
        "trap1": {"train": 15, "val": 2, "test": 3},
        "trap 7": {"train": 0, "val": 0, "test": 30},
    }


def test_a_device_held_out_later_retires_what_was_learnt_until_it_is_let_back(nights):
    nights.add(range(20), device="a")
    nights.add(range(20, 40), device="b")
    before = nights.night()
    nights.params = DatasetParams(min_per_class=3, test_devices=["b"])
    after = nights.night()
    learnt = (before.device == "b") & (before.split != "test")
    assert (after.status == "retired").equals(learnt)
    assert after.reason[learnt].str.contains("its device is held out").all()
    nights.params = DatasetParams(min_per_class=3)
    assert nights.night().equals(before)


LABELS = st.sampled_from(["moth", "moth", "moth", "fly", "fly", "unlabelled"])
PICK = st.integers(0, 10**6)
ACTIONS = st.sampled_from(["relabel", "reject", "restore", "not_a_copy", "undo"])
NIGHT = st.tuples(
    st.lists(st.tuples(LABELS, st.integers(40, 44)), min_size=4, max_size=14),
    st.lists(st.tuples(PICK, PICK, st.sampled_from(["copy", "relative"])), max_size=6),
    st.lists(st.tuples(PICK, ACTIONS), max_size=3),
)


@settings(max_examples=30)
@given(st.lists(NIGHT, min_size=2, max_size=4), st.integers(0, 4))
def test_the_promises_hold_over_any_nights(history, held_out_from):
    nights, manifests = TableNights(), []
    for night, (photos, links, decisions) in enumerate(history):
        held_out = ["40"] if night >= held_out_from else []
        nights.params = DatasetParams(min_per_class=3, test_devices=held_out)
        for label, side in photos:
            nights.add([len(nights.photos)], label, side, device=str(side))
        count = len(nights.photos)
        for a, b, relation in links:
            if a % count != b % count:
                nights.link(a % count, b % count, relation)
        for photo, action in decisions:
            nights.decide(photo % count, action, "fly" if action == "relabel" else None)
        manifests.append(manifest := nights.night())

        assert (manifest.reason.isna() == (manifest.status == "included")).all()
        assert (included(manifest).groupby("group").split.nunique() == 1).all()
        learnt = included(manifest).query("split != 'test'")
        assert not learnt.device.isin(held_out).any()
        verified = {frozenset((x["a"], x["b"])) for x in nights.links if x["relation"] == "copy"}
        copies = manifest[manifest.status == "copy"]
        assert set(map(frozenset, zip(copies.id, copies.copy_of, strict=True))) <= verified
        assert not copies.copy_of.isin(copies.id).any()
    for before, after in combinations(manifests, 2):
        assigned = before.split.dropna()
        assert after.split[assigned.index].equals(assigned)
    assert nights.night().equals(manifest), "a night with nothing new changed the data set"
