"""A folder's name is a label only where somebody meant it as one."""

import pytest

from pipeline.dataset.taxonomy import Taxon, Taxonomy
from pipeline.sources.folders import Reading, read_folders


def read(folder, layout="{label}", taxa=()):
    return read_folders([folder, "wasp"], layout, Taxonomy(taxa))[folder]


@pytest.mark.parametrize(
    ("folder", "layout", "reading"),
    [
        ("t1/moth/june", "{device}/{label}", Reading("moth", "t1")),
        ("sorted/2024/moth", "sorted/*/{label}", Reading("moth")),
        ("inbox/2024/moth", "sorted/*/{label}", Reading()),
        ("batch.zip/moth", "{label}", Reading("moth")),
        ("moth/batch.zip", "{label}", Reading("moth")),
        ("images/moth", "{label}", Reading("moth")),
        ("valid/moth", "{label}", Reading("moth", split="val")),
        ("moth/Test", "{label}", Reading("moth", split="test")),
        ("test/moth", "*/{label}", Reading("moth", split="test")),
        ("training/moth", "{split}/{label}", Reading("moth", split="train")),
        ("Pests.v2i.folder/train/moth", "{label}", Reading("moth", split="train")),
        ("unknown/june", "{label}", Reading()),
    ],
)
def test_the_layout_names_the_leading_folders(folder, layout, reading):
    assert read(folder, layout) == reading


@pytest.mark.parametrize(
    "name",
    [
        *("train", "images", "obj_train_data", "DCIM", "100CANON", "Camera 3", "Trap 3 North"),
        *("2025-06-01", "June 2025", "project-3-at-2025-06-01-10-15"),
        *("misc", "moth?", "unknown species"),
    ],
)
def test_structure_is_no_class_unless_the_taxonomy_lists_it(name):
    assert read(name).label is None
    assert "taxonomy.csv" in read(name).doubt
    assert read(name, taxa=[Taxon(name)]) == Reading(name)


@pytest.mark.parametrize("name", ["June beetle", "trap-jaw ant", "field cricket", "001", "蛾"])
def test_a_class_may_have_such_a_word_in_its_name(name):
    assert read(name) == Reading(name)


def test_a_class_below_a_date_waits_for_the_layout_that_the_doubt_names():
    assert 'set the source\'s `layout` to "*/{label}"' in read("2025-06-01/moth").doubt
    assert read("2025-06-01/moth", "*/{label}") == Reading("moth")


@pytest.mark.parametrize("wrapper", ["June survey", "Anna's photos", "Ernte"])
def test_the_folder_that_wraps_an_archive_is_no_class(wrapper):
    folders = [f"a.zip/{wrapper}/{name}" for name in ("aphid", "weevil")]
    readings = read_folders(folders, "{label}", Taxonomy())
    assert [readings[folder].label for folder in folders] == ["aphid", "weevil"]


def test_an_archive_of_one_class_is_that_class():
    folders = ["a.zip/aphid/adult", "a.zip/aphid/nymph"]
    assert set(read_folders(folders, "{label}", Taxonomy()).values()) == {Reading("aphid")}
