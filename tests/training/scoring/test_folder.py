import io

import pandas as pd
import pytest
from PIL import Image

from pipeline.errors import PestlineError
from testbed.site import BEETLE, MOTH, WEEVIL, insect
from training.scoring.folder import score_folder


def test_a_folder_is_scored_apart_from_what_the_model_learnt_from(trained, tmp_path):
    keys = trained.manifest().query("label == @BEETLE").groupby("split").key.first()
    learnt, tested = ((trained.uploads / keys[split]).read_bytes() for split in ("train", "test"))
    Image.open(io.BytesIO(learnt)).resize((280, 210)).save(shrunk := io.BytesIO(), "JPEG")
    files = {
        f"{BEETLE}/shrunk.jpg": shrunk.getvalue(),
        f"{BEETLE}/tested.jpg": tested,
        f"{BEETLE}/broken.jpg": learnt[:900],
        f"{MOTH}/=new.jpg": insect(900, MOTH),
        f"{WEEVIL}/stranger.jpg": insect(901, WEEVIL),
    }
    for name, data in files.items():
        (tmp_path / "field" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "field" / name).write_bytes(data)
    before = trained.files("data", "models")

    said = trained.pestline("score", tmp_path / "field").stdout

    assert "New to the model: 2 photos" in said
    assert "learnt from, or their copies: 1 photo" in said
    assert "does not know: 1 photo" in said
    assert "1 that cannot be read" in said
    table = pd.read_csv(trained.workspace.folder_scores / "field.csv", index_col="file")
    assert table.seen.dropna().to_dict() == {
        name: "trained" if "shrunk" in name else "new" for name in files if "broken" not in name
    }
    assert trained.files("data", "models") == before


def test_a_folder_without_labels_is_refused(trained, tmp_path):
    (tmp_path / "field").mkdir()
    (tmp_path / "field/a.jpg").write_bytes(insect(900))

    with pytest.raises(PestlineError, match="no labelled photo"):
        score_folder(trained.workspace, tmp_path / "field")
