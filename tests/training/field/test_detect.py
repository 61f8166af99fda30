"""`pestline detect` and `POST /detect`, with a trained finder and by contrast."""

import io
import json
import subprocess
import sys

import numpy as np
import pytest
from fastapi.testclient import TestClient
from PIL import ExifTags, Image, ImageDraw, ImageOps

from pestline.demo.trap import draw_frame
from pestline.service.app import create_app
from pipeline.photos.boxes import as_edges, overlapping, sizes
from testbed.site import BEETLE, MOTH, Site, trap_frame
from training.field import finder as trained
from training.field.adviser import Adviser
from training.field.contrast import ContrastFinder
from training.files import FIELD_FINDER

FRAME, BOXES = trap_frame(99)


def found_share(edges, boxes, overlap=0.4):
    pairs = overlapping(as_edges(boxes), np.array(edges, float).reshape(-1, 4), overlap)
    return len({box for box, _, _ in pairs}) / len(boxes)


def test_the_command_and_the_service_give_the_upright_frames_boxes(trap_night, tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    file = tmp_path / "turned.jpg"
    Image.open(io.BytesIO(FRAME)).rotate(90, expand=True).save(file, exif=exif)

    said = trap_night.pestline("detect", "--json", "--draw", tmp_path / "drawn", file).stdout

    answer = json.loads(said)
    assert answer.pop("path") == str(file)
    assert found_share([insect["box"] for insect in answer["insects"]], BOXES) >= 0.8
    for insect in answer["insects"]:
        assert insect.keys() == {"box", "score", "label", "confidence", "unknown"}
        assert insect["label"] in ({None} if insect["unknown"] else {BEETLE, MOTH})
    assert Image.open(tmp_path / "drawn/turned.jpg.boxes.jpg").size == (800, 640)
    service = TestClient(create_app(Adviser(trap_night.workspace), "secret"))
    token = {"Authorization": "Bearer secret"}
    assert service.post("/detect", content=file.read_bytes(), headers=token).json() == answer
    assert service.post("/detect", content=FRAME).status_code == 401
    assert service.post("/detect", content=b"words", headers=token).status_code == 415


def test_the_commands_give_todays_names(trap_night, tmp_path):
    site = trap_night.copy(tmp_path / "site")
    site.workspace.taxonomy.write_text(f"class,synonyms\npest,{BEETLE};{MOTH}\n")
    (site.root / "frame.jpg").write_bytes(FRAME)

    found = json.loads(site.pestline("detect", "--json", "frame.jpg").stdout)["insects"]
    named = json.loads(site.pestline("predict", "--json", "frame.jpg").stdout)

    assert {(one["label"], one["confidence"]) for one in found if one["label"]} == {("pest", 1)}
    assert named["top5"] == [{"label": "pest", "confidence": 1}]


def test_a_service_with_frames_and_no_model_detects(trap):
    trap.upload_frames([0], boxed=False)
    trap.pestline("run", "--until", "validate")
    service = TestClient(create_app(Adviser(trap.workspace), None), "http://localhost")
    answer = service.post("/detect", files={"photo": FRAME}).json()
    assert (answer["finder"], answer["model"]) == ("contrast", None)
    assert found_share([insect["box"] for insect in answer["insects"]], BOXES, 0.25) == 1
    assert service.post("/predict", content=FRAME).status_code == 503


def test_tiles_find_what_the_whole_frame_does(trap_night, monkeypatch):
    finder = trained.TrainedFinder(trap_night.workspace.finder / FIELD_FINDER)
    frame, boxes = draw_frame(5, [BEETLE, MOTH], 60, (2500, 1700))
    whole = finder.find(frame, finder.threshold)
    monkeypatch.setattr(trained, "_TILE", 160)
    tiled = finder.find(frame, finder.threshold)
    assert found_share(whole.edges, boxes) > 0.8
    assert len(tiled.scores) == len(whole.scores)
    assert len(overlapping(tiled.edges, whole.edges, 0.95)) == len(whole.scores)


def test_a_frame_at_dusk_shows_the_insects_that_it_does_by_day(trap_night):
    finder = trained.TrainedFinder(trap_night.workspace.finder / FIELD_FINDER)
    day = Image.open(io.BytesIO(trap_frame(60)[0]))
    lit, dim = (finder.find(day.point(lambda v, by=by: v * by), 0.1) for by in (0.9, 0.45))
    assert dim.scores[:5] == pytest.approx(lit.scores[:5], abs=0.03)


@pytest.mark.parametrize("size", [(1, 1), (3000, 2), (17, 33), (640, 480)])
def test_a_frame_of_any_shape_with_nothing_on_it_has_no_insects(trap_night, size):
    frame = Image.new("RGB", size, (235, 205, 55))
    assert not len(ContrastFinder().find(frame, 0.05).scores)
    finder = trained.TrainedFinder(trap_night.workspace.finder / FIELD_FINDER)
    assert (finder.find(frame, 0.01).edges <= size * 2).all()


def test_finding_needs_no_torch_and_no_workspace(trap_night, tmp_path):
    (tmp_path / "frame.jpg").write_bytes(FRAME)
    script = "import sys; sys.modules['torch'] = None; from pestline.cli import main; main()"
    finder = trap_night.workspace.finder / FIELD_FINDER
    command = [sys.executable, "-c", script, "detect", "--finder", finder, "frame.jpg"]
    assert "insects" in subprocess.check_output(command, cwd=tmp_path, text=True)
    assert Site(tmp_path).pestline("detect", ".").stdout.endswith(" insects, by contrast\n")
    wrong = Site(tmp_path).pestline("predict", "--model", finder, "frame.jpg", fails=True)
    assert "but no model" in wrong.stderr


def test_contrast_finds_insects_within_a_cards_edge_and_its_printed_grid():
    card, boxes = draw_frame(3, [BEETLE, MOTH], 20)
    pen = ImageDraw.Draw(card)
    for at in range(0, card.width, 320):
        pen.line([(at, 0), (at, card.height)], "black", 2)
        pen.line([(0, at), (card.width, at)], "black", 2)
    pen.rectangle((0, 0, *card.size), outline="black", width=8)
    finder = ContrastFinder()
    found = finder.find(ImageOps.expand(card, 100, "white"), finder.threshold)
    assert found_share(found.edges - 100, boxes, 0.25) >= 0.9
    assert len(found.edges) < 2 * len(boxes)


def test_contrast_finds_the_seven_large_moths_of_a_real_trap(real_data):
    finder = ContrastFinder()
    found = finder.find(Image.open(min((real_data / "trap").glob("*.jpg"))), finder.threshold)
    assert (sizes(found.edges) > 120).sum() == 7
