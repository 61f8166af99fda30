import pytest

from pipeline.sources.layout import check_layout, litter


@pytest.mark.parametrize("layout", ["{lable}", "{label", "x{label}", "{label}/{label}"])
def test_a_mistyped_layout_is_refused(layout):
    with pytest.raises(ValueError, match=r"\{label\}"):
        check_layout(layout)


@pytest.mark.parametrize(
    "key", ["moth/", "moth_$folder$", ".DS_Store", "moth/._a.jpg", "__MACOSX/a.jpg", "a/Thumbs.db"]
)
def test_litter_is_recognised(key):
    assert litter(key)


def test_a_dot_inside_a_name_is_no_litter():
    assert litter("Chilo sp./a.b.jpg") is None
