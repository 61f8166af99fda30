import io
import json
import re
import shutil
import subprocess
import sys
from collections import Counter

import numpy as np
import onnx
import pytest
import torch
from PIL import Image

from pipeline.dataset.predictions import Predictions
from pipeline.errors import PestlineError
from testbed.site import CHECKOUT, MOTH, insect
from training.data.photos import in_split, validated_photos
from training.field.classifier import FieldModel
from training.field.predict import prediction_lines
from training.files import FIELD_MODEL
from training.fitting.initialise import untrained
from training.params import TrainParams
from training.registry.onnx import export
from training.registry.record import ModelRecord
from training.scoring.scores import Guesses


@pytest.fixture
def model_file(first_night):
    return first_night.workspace.current / FIELD_MODEL


def confidences(answer):
    return {entry["label"]: entry["confidence"] for entry in answer["top5"]}


def predicted(model_file, *paths):
    return [json.loads(line) for line in prediction_lines(model_file, paths, as_json=True)]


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
    assert answer.keys() == {"path", "label", "confidence", "top5", "unknown"}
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
    lines = prediction_lines(model_file, [tmp_path], as_json=False)

    assert "b.jpg: " in next(lines)
    with pytest.raises(PestlineError, match="1 of 2 photos"):
        next(lines)


def test_bad_paths_are_named(model_file, tmp_path):
    with pytest.raises(PestlineError, match="no photos"):
        predicted(model_file, tmp_path)
    with pytest.raises(PestlineError, match="absent does not exist"):
        predicted(model_file, tmp_path / "absent")
    with pytest.raises(PestlineError, match="no model at"):
        FieldModel(tmp_path / FIELD_MODEL)
    with pytest.raises(PestlineError, match="damaged"):
        FieldModel(model_file.with_name("README.md"))


def test_both_precisions_are_exported_and_int8_serves_only_if_it_loses_under_a_point(model_file):
    result = ModelRecord.read(model_file.parent).export
    (other,) = model_file.parent.glob("model-*.onnx")

    assert (result.precision == "int8") == (result.top1 - result.int8_top1 < 0.01)
    assert (model_file.stat().st_size < other.stat().st_size) == (result.precision == "int8")
    assert FieldModel(other).classes == FieldModel(model_file).classes
    assert str(CHECKOUT).encode() not in model_file.read_bytes()


def test_int8_spares_the_head_and_a_layer_with_huge_inputs(first_night, tmp_path):
    params = TrainParams(backbone="test_vit", pretrained=False, size=320)
    val = in_split(validated_photos(first_night.workspace), "val")
    model = untrained(params, val).cpu()
    mlp = model.backbone.network.blocks[0].mlp
    spike = torch.zeros(401, mlp.fc1.out_features)
    spike[0, 0] = 1e4  # In one channel of one token, as in DINOv2-B.
    mlp.fc1.register_forward_hook(lambda layer, inputs, outputs: outputs + spike)
    guesses = Guesses(model.classes, np.ones((len(val), len(model.classes))))
    export(model, "id", val, guesses, tmp_path)
    smaller = min(tmp_path.glob("*.onnx"), key=lambda path: path.stat().st_size)
    layers = Counter(node.op_type for node in onnx.load(smaller).graph.node)

    assert layers["MatMulInteger"] == 4 * len(model.backbone.network.blocks) - 1


def test_the_manuals_script_for_a_device_works(model_file, tmp_path):
    script = re.search(r"```python\n(.*?)```", (CHECKOUT / "docs/field.md").read_text(), re.DOTALL)
    shutil.copy(model_file, tmp_path)
    (tmp_path / "photo.jpg").write_bytes(insect(3))
    printed = subprocess.check_output([sys.executable, "-c", script[1]], cwd=tmp_path, text=True)
    (answer,) = predicted(model_file, tmp_path / "photo.jpg")

    assert printed.startswith(answer["label"])
