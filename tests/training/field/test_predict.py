import io
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from pipeline.dataset.predictions import Predictions
from pipeline.dataset.taxonomy import Taxonomy
from pipeline.errors import PestlineError
from testbed.site import CHECKOUT, MOTH, insect
from training.field.classifier import FieldModel
from training.field.predict import prediction_lines
from training.files import FIELD_MODEL


@pytest.fixture
def model_file(first_night):
    return first_night.workspace.current / FIELD_MODEL


def confidences(answer):
    return {entry["label"]: entry["confidence"] for entry in answer["top5"]}


def predicted(model_file, *paths):
    lines = prediction_lines(model_file, Taxonomy(), list(map(str, paths)), as_json=True)
    return [json.loads(line) for line in lines]


def test_predict_needs_no_torch_and_agrees_with_the_night(first_night):
    words = [sys.executable, "-X", "importtime", shutil.which("pestline"), "predict", "--json"]
    result = first_night.command(*words, f"uploads/{MOTH}", "uploads/unlabelled")
    answers = {line["path"]: line for line in map(json.loads, result.stdout.splitlines())}
    night = Predictions.read(first_night.workspace.predictions).rows.set_index("id")
    photo = night.loc[first_night.manifest().set_index("key").id["unlabelled/100.jpg"]]
    answer = answers["uploads/unlabelled/100.jpg"]

    assert "onnxruntime" in result.stderr
    assert not re.search(r"\| +torch$", result.stderr, re.MULTILINE)
    assert len(answers) == 22
    assert answer.keys() == {"path", "label", "confidence", "top5", "unknown", "sure"}
    expected = dict(zip(photo.top5, photo.top5_confidence, strict=True))
    assert confidences(answer) == pytest.approx(expected, abs=0.05)


def test_any_format_or_orientation_gives_the_same_answer(model_file, tmp_path):
    picture = Image.open(io.BytesIO(insect(7)))
    for ending in ("png", "webp", "tiff", "heic", "avif"):
        picture.save(tmp_path / f"photo.{ending}")
    exif = Image.Exif()
    exif[0x0112] = 6
    picture.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "turned", "JPEG", exif=exif)
    (tmp_path / "labels.csv").write_text("file,label\n")
    (tmp_path / "._photo.png").write_text("litter")
    first, *others = map(confidences, predicted(model_file, tmp_path))

    assert others == [pytest.approx(first, abs=0.05)] * 5


def test_an_unreadable_photo_fails_the_call_but_not_the_other_photos(model_file, tmp_path):
    (tmp_path / "a.jpg").write_bytes(insect(1)[:2000])
    (tmp_path / "b.jpg").write_bytes(insect(1))
    lines = prediction_lines(model_file, Taxonomy(), [str(tmp_path)], as_json=False)

    assert "b.jpg: " in next(lines)
    with pytest.raises(PestlineError, match="1 of 2 photos"):
        next(lines)


def test_photos_in_s3_are_named_by_key_or_by_prefix(model_file, bucket, tmp_path):
    for key in ("trap/a.jpg", "trap/more/b.jpg", "trap-2/c.jpg"):
        bucket.upload(key, insect(1))
    bucket.upload("trap/notes.txt", "no photo")
    (tmp_path / "a.jpg").write_bytes(insect(1))
    trap = bucket.uri("uploads/trap")

    *answers, local = predicted(model_file, trap, f"{trap}-2/c.jpg", tmp_path / "a.jpg")

    uris = [f"{trap}/a.jpg", f"{trap}/more/b.jpg", f"{trap}-2/c.jpg"]
    assert answers == [local | {"path": uri} for uri in uris]
    with pytest.raises(PestlineError, match="nothing at"):
        predicted(model_file, f"{trap}/a")


def test_bad_paths_are_named(model_file, tmp_path):
    with pytest.raises(PestlineError, match="no photos"):
        predicted(model_file, tmp_path)
    with pytest.raises(PestlineError, match="absent does not exist"):
        predicted(model_file, tmp_path / "absent")
    with pytest.raises(PestlineError, match="no model at"):
        FieldModel(tmp_path / FIELD_MODEL)
    with pytest.raises(PestlineError, match="damaged"):
        FieldModel(model_file.with_name("README.md"))
    with pytest.raises(PestlineError, match="export --format onnx"):
        FieldModel(Path(shutil.copy(model_file, tmp_path)))


def test_the_manuals_script_for_a_device_works(first_night, model_file, tmp_path):
    script = re.search(r"```python\n(.*?)```", (CHECKOUT / "docs/field.md").read_text(), re.DOTALL)
    first_night.pestline("export", tmp_path, "--format", "onnx")
    assert [path.name for path in tmp_path.iterdir()] == [FIELD_MODEL]
    (tmp_path / "photo.jpg").write_bytes(insect(3))
    printed = subprocess.check_output([sys.executable, "-c", script[1]], cwd=tmp_path, text=True)
    (answer,) = predicted(model_file, tmp_path / "photo.jpg")

    assert printed.startswith(answer["label"])
