import pytest

from pipeline.dataset.taxonomy import Taxonomy, class_key
from pipeline.errors import PestlineError


def test_spellings_of_one_class_share_a_key():
    spellings = ["Pärl moth", "PÄRL_MOTH", " pärl  moth", "Pa\u0308rl\u00a0moth", "pärlmoth"]
    assert len(set(map(class_key, spellings))) == 1
    assert class_key("001") != class_key("1")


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
    ],
)
def test_a_faulty_taxonomy_names_its_fault(tmp_path, rows, cause):
    path = tmp_path / "taxonomy.csv"
    path.write_text(f"class,synonyms,active\n{rows}\n")
    with pytest.raises(PestlineError, match=f"taxonomy.csv: {cause}"):
        Taxonomy.load(path)
