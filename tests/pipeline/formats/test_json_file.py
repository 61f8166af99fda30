import pytest

from pipeline.dataset.promotion import Promotion
from pipeline.errors import PestlineError


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"format": 2, "promoted": "by a vote"}', "upgrade it"),
        ('{"format": 1, "promoted": true}', "is damaged"),
        ('{"format": 1, "prom', "is damaged"),
    ],
)
def test_a_file_that_does_not_fit_its_schema_is_named_with_the_cause(tmp_path, text, cause):
    (tmp_path / "promotion.json").write_text(text)
    with pytest.raises(PestlineError, match=f"promotion.json .*{cause}"):
        Promotion.find(tmp_path / "promotion.json")
