import pytest

from pipeline.dataset.taxonomy import Taxonomy, class_key
from pipeline.errors import PestlineError


def test_spellings_of_one_class_share_a_key():
    spellings = ["Pärl moth", "PÄRL_MOTH", " pärl  moth", "Pa\u0308rl\u00a0moth", "pärlmoth"]
    assert len(set(map(class_key, spellings))) == 1
    assert class_key("001") != class_key("1")


def test_an_author_makes_no_class_but_a_number_or_a_stage_does():
    authored = ["Agrotis segetum (Denis & Schiffermüller, 1775)", "Agrotis segetum Denis 1775"]
    assert set(map(class_key, authored)) == {class_key("agrotis-segetum")}
    apart = ["Agrotis sp. 1.2", "Agrotis sp. 12", "Agrotis (larva)", "Agrotis"]
    assert len(set(map(class_key, apart))) == len(apart)


def test_synonyms_lead_to_their_class(tmp_path):
    path = tmp_path / "taxonomy.csv"
    path.write_text(
        'Class,Synonyms,Active\nborer,"Chilo suppressalis (Walker, 1863); stem borer",No\n'
    )
    taxonomy = Taxonomy.load(path)
    assert taxonomy.taxon("chilo_suppressalis (Walker, 1863)") == taxonomy.taxon("Stem Borer")
    assert (taxonomy.taxon("stem borer").name, taxonomy.taxon("borer").active) == ("borer", False)
    assert taxonomy.taxon("moth").active


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("a,x,\nb,x,", "'x' is in the rows of both 'a' and 'b'"),
        ("a,,perhaps", "row 2 has active 'perhaps'"),
        (",x,", "row 2 needs a class name"),
        ("<<<<<<< HEAD\na,,\n=======\nb,a,\n>>>>>>> theirs", "line 2 is one of git's conflict"),
    ],
)
def test_a_faulty_taxonomy_names_its_fault(tmp_path, rows, cause):
    path = tmp_path / "taxonomy.csv"
    path.write_text(f"class,synonyms,active\n{rows}\n")
    with pytest.raises(PestlineError, match=f"taxonomy.csv: {cause}"):
        Taxonomy.load(path)


@pytest.mark.parametrize(
    ("cell", "read"),
    [("", None), ("n/a", None), ("0", 0), ("25,0", 25), ("1 200", 1200), ("4.0E+01", 40)],
)
def test_a_threshold_is_a_whole_number_or_none(tmp_path, cell, read):
    (tmp_path / "taxonomy.csv").write_text(f"class;Threshold (per week)\naphid;{cell}")
    assert Taxonomy.load(tmp_path / "taxonomy.csv").taxon("aphid").threshold == read


@pytest.mark.parametrize("cell", ["1,000", "1.000", "2.5", "-3", "5 a night", "ten"])
def test_a_threshold_that_could_mean_something_else_is_refused(tmp_path, cell):
    (tmp_path / "taxonomy.csv").write_text(f"class;threshold\naphid;{cell}")
    with pytest.raises(PestlineError, match=f"row 2 has the threshold '{cell}'"):
        Taxonomy.load(tmp_path / "taxonomy.csv")
