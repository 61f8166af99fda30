import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import httpx
import onnx
import pytest
from fastapi.testclient import TestClient

from pestline.night.local_airflow import is_listening
from pestline.service import app as service
from pipeline.errors import PestlineError
from testbed.machine import free_port, wait_for
from testbed.site import BEETLE, HOPPER, MOTH, insect
from training.field.adviser import Adviser
from training.field.onnx_file import ABOUT
from training.files import FIELD_MODEL
from training.registry.record import ModelRecord

PHOTO = insect(0)


def client_of(site, token=None):
    return TestClient(service.create_app(Adviser(site.workspace), token))


def replace_model(site, id_):
    path = site.workspace.current / FIELD_MODEL
    graph = onnx.load(path, load_external_data=False)
    about = next(json.loads(entry.value) for entry in graph.metadata_props if entry.key == ABOUT)
    onnx.helper.set_model_props(graph, {ABOUT: json.dumps(about | {"id": id_})})
    site.workspace.write(path, graph.SerializeToString())


def test_a_photo_gets_its_classes_the_models_version_and_the_taxonomys_advice(trained):
    client = client_of(trained)
    answer = client.post("/predict", content=PHOTO).json()

    assert client.post("/predict", files={"photo": PHOTO}).json() == answer
    assert {entry["label"] for entry in answer["top5"]} == {BEETLE, HOPPER, MOTH}
    assert answer["model"] == ModelRecord.read(trained.workspace.current).id
    assert (answer["release"], answer["unknown"], answer["advice"]) == ("model-v1", False, None)

    trained.workspace.taxonomy.write_text(f"class,advice\n{answer['label']},Flood the field.\n")
    assert client.post("/predict", content=PHOTO).json()["advice"] == "Flood the field."


@pytest.mark.parametrize(
    ("request_", "status", "cause"),
    [
        ({"content": b""}, 422, "empty"),
        ({"content": PHOTO[:2000]}, 422, "cut short"),
        ({"json": {"photo": "a.jpg"}}, 415, "not a photo"),
        ({"content": bytes(200_000)}, 413, "limit"),
        ({"content": [bytes(60_000)] * 2}, 413, "limit"),
        ({"files": {"photo": bytes(200_000)}}, 413, "limit"),
        ({"files": {"a": PHOTO, "b": PHOTO}}, 400, "files"),
        ({"files": {"photo": (None, "a.jpg")}}, 400, "no file"),
        ({"content": b"x", "headers": {"content-type": "multipart/form-data"}}, 400, "boundary"),
        (
            {"content": b"x", "headers": {"content-type": "multipart/form-data; boundary=b"}},
            400,
            "form",
        ),
    ],
)
def test_a_bad_upload_is_refused_with_its_cause(first_night, monkeypatch, request_, status, cause):
    monkeypatch.setattr(service, "MAX_UPLOAD_BYTES", 100_000)
    response = client_of(first_night).post("/predict", **request_)

    assert response.status_code == status
    assert cause in response.json()["detail"]


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "example.org"])
def test_any_address_but_loopback_needs_a_token(first_night, monkeypatch, host):
    monkeypatch.setattr("uvicorn.run", None)  # Nothing is ever bound.
    monkeypatch.setenv("PESTLINE_TOKEN", " ")

    with pytest.raises(PestlineError, match="needs a token"):
        service.run_service(first_night.workspace, host, 8000)


def test_a_token_guards_predictions_but_not_health(first_night):
    client = client_of(first_night, token="secret")

    def status(**headers):
        return client.post("/predict", content=PHOTO, headers=headers).status_code

    assert (status(), status(authorization="Bearer wrong")) == (401, 401)
    assert status(authorization="Bearer secret") == 200
    assert client.get("/health").json()["status"] == "ok"


def test_classes_that_were_merged_since_the_training_add_up(trained):
    trained.workspace.taxonomy.write_text(f"class,synonyms\npest,{BEETLE};{HOPPER};{MOTH}\n")
    (only,) = client_of(trained).post("/predict", content=PHOTO).json()["top5"]
    assert only == {"label": "pest", "confidence": pytest.approx(1, abs=0.001)}


def test_the_manual_needs_no_internet(first_night):
    client = client_of(first_night)
    page = client.get("/docs").text

    assert "POST /predict" in page
    assert "://" not in page + client.get("/").text
    assert "413" in client.get("/openapi.json").json()["paths"]["/predict"]["post"]["responses"]


def test_a_damaged_model_or_taxonomy_leaves_the_last_good_one_serving(trained):
    client = client_of(trained)
    before = client.post("/predict", content=PHOTO).json()
    (trained.workspace.current / FIELD_MODEL).write_bytes(b"damaged")
    trained.workspace.taxonomy.write_text("class,active\nmoth,perhaps\n")

    assert client.post("/predict", content=PHOTO).json() == before


def test_a_new_model_is_picked_up_without_dropping_a_request(trained):
    port = free_port()

    def ask(number):
        if number == 40:
            replace_model(trained, "newer")
        return client.post("/predict", content=PHOTO).raise_for_status().json()["model"]

    with (
        subprocess.Popen(["pestline", "serve", "--port", str(port)], cwd=trained.root) as server,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False) as client,
        ThreadPoolExecutor(8) as clients,
    ):
        try:
            wait_for(lambda: is_listening(port), "the service")
            models = list(clients.map(ask, range(80)))
            assert models[0] == ModelRecord.read(trained.workspace.current).id
            assert ask(80) == "newer"
        finally:
            server.terminate()
