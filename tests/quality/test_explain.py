import pytest
from PIL import Image

from pestline.demo.insects import as_jpeg, draw_insect
from pipeline.errors import PestlineError
from quality.explain import explain
from testbed.site import BEETLE, Site, insect


@pytest.fixture(scope="module")
def explained(tmp_path_factory):
    site = Site.create(tmp_path_factory.mktemp("explain") / "site")
    site.upload("beetle/large.jpg", insect(1))
    site.upload("moth/small.jpg", as_jpeg(draw_insect(BEETLE, 1, (320, 240)).reduce(2)))
    site.upload("beetle/twin.jpg", insect(2))
    site.upload("beetle/more/twin.jpg", insect(2))
    site.upload("beetle/cut.jpg", insect(3)[:3000])
    site.assemble()
    return site


def said(site, key):
    return "\n".join(explain(site.workspace, key))


def test_a_copy_names_the_kept_photo_and_is_saved_beside_it(explained):
    text = explained.pestline("explain", "moth/small.jpg").stdout
    assert "beetle/large.jpg (320×240, conflict)" in text
    picture = Image.open(text.split("picture")[-1].strip())
    assert picture.width > 1.5 * picture.height


def test_a_conflict_names_the_copy_that_disagrees(explained):
    assert "moth/small.jpg, filed as moth" in said(explained, "large.jpg")


def test_an_unreadable_file_gives_its_reason(explained):
    assert "unreadable: damaged or cut short" in said(explained, "cut.jpg")


def test_a_name_in_two_folders_explains_both(explained):
    text = said(explained, "twin.jpg")
    assert text.count("uploads: ") == 2
    assert "the same bytes as a kept file" in text


def test_a_file_is_also_found_by_its_path_or_id(explained):
    id_ = explained.manifest().set_index("key").id["beetle/large.jpg"]
    for key in (str(explained.uploads / "beetle/large.jpg"), id_[:8]):
        assert said(explained, key) == said(explained, "beetle/large.jpg")


def test_a_mistyped_key_gets_a_suggestion(explained):
    with pytest.raises(PestlineError, match=r"did you mean beetle/large\.jpg"):
        said(explained, "beetle/larg.jpg")
