"""`pestline.open`."""

import re

import pytest

import pestline
from pipeline.errors import PestlineError
from testbed.site import BEETLE, CHECKOUT, HOPPER, MOTH


def test_the_manuals_example_runs(first_night, capsys):
    example = re.search(
        r"```python\n(.*?)```", (CHECKOUT / "docs/python.md").read_text(), re.DOTALL
    )
    exec(example[1].replace("~/pests", str(first_night.root)))
    assert "torch.Size([8, 3, 256, 256])" in capsys.readouterr().out


def test_a_split_has_its_photos_and_their_classes(first_night):
    release = pestline.open(first_night.root, "model-v1")
    test = release.split("test", transform=lambda photo: photo.size)

    assert (release.tag, release.classes) == ("data-v1", sorted([BEETLE, HOPPER, MOTH]))
    assert [(size, release.classes[number]) for size, number in test] == [
        ((256, 256), label) for label in release.manifest.label[release.manifest.split == "test"]
    ]
    with pytest.raises(PestlineError, match="no split 'valid'"):
        release.split("valid")
    with pytest.raises(PestlineError, match="is no workspace"):
        pestline.open(first_night.uploads)


def test_the_counts_are_those_of_the_sightings(outbreak_night):
    release = pestline.open(outbreak_night.root, 1)

    assert release.sightings.track.nunique() == release.counts["count"].sum() > 0
    assert set(release.sightings.site) == {"=North {{ 7*7 }}", ""}
