import io
import json
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import onnx
import pytest
from fastapi.testclient import TestClient
from PIL import Image

from pestline.night.local_airflow import is_listening
from pestline.service import app as service
from pestline.service import uploads
from pipeline.errors import PestlineError
from testbed.machine import free_port, wait_for
from testbed.site import BEETLE, HOPPER, MOTH, insect
from training.field.adviser import Adviser
from training.field.onnx_file import ABOUT
from training.files import FIELD_MODEL
from training.registry.record import ModelRecord

PHOTO = insect(0)


def png(width, height):
    Image.new("1", (width, height)).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def client_of(site, token=None):
    return TestClient(service.create_app(Adviser(site.workspace), token), "http://localhost")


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
        ({"content": png(100_000, 1)}, 422, "65,535 pixels a side"),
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
    monkeypatch.setattr(uploads, "MAX_UPLOAD_BYTES", 100_000)
    response = client_of(first_night).post("/predict", **request_)

    assert response.status_code == status
    assert cause in response.json()["detail"]


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "example.org"])
def test_any_address_but_loopback_needs_a_token(first_night, monkeypatch, host):
    monkeypatch.setattr("uvicorn.run", None)  # Nothing is ever bound.
    monkeypatch.setenv("PESTLINE_TOKEN", " ")

    with pytest.raises(PestlineError, match="needs a token"):
        service.run_service(Adviser(None), host, 8000)


def test_a_token_guards_predictions_but_not_health(first_night):
    client = client_of(first_night, token="secret")

    def status(**headers):
        return client.post("/predict", content=PHOTO, headers=headers).status_code

    assert (status(), status(authorization="Bearer wrong")) == (401, 401)
    assert status(authorization="Bearer secret") == 200
    assert client.get("/health").json()["status"] == "ok"


def test_without_a_token_it_answers_only_to_its_own_name(first_night):
    hosts = "localhost:8000", "127.0.0.1", "[::1]:8000", "elsewhere.example"
    for token, statuses in ((None, [200, 200, 200, 400]), ("secret", [200] * 4)):
        client = client_of(first_night, token)
        assert [
            client.get("/health", headers={"Host": one}).status_code for one in hosts
        ] == statuses


def test_the_longest_strips_are_answered(first_night):
    client = client_of(first_night)
    for path in ("/predict", "/detect"):
        for size in ((65_535, 1), (1, 65_535)):
            assert client.post(path, content=png(*size)).status_code == 200


def test_a_large_photo_is_decoded_alone(first_night, monkeypatch):
    adviser, in_work, seen = Adviser(first_night.workspace), [], set()
    answer, large = adviser.answer(PHOTO), png(8000, 8000)

    def slowly(photo):
        in_work.append(photo == large)
        time.sleep(0.1)
        seen.add(tuple(in_work))
        in_work.remove(photo == large)
        return answer

    monkeypatch.setattr(adviser, "answer", slowly)
    app = service.create_app(adviser, None)
    with TestClient(app, "http://localhost") as client, ThreadPoolExecutor(8) as clients:
        replies = clients.map(
            lambda data: client.post("/predict", content=data), [large, PHOTO] * 4
        )
        assert {reply.status_code for reply in replies} == {200}
    assert {one for one in seen if True in one} == {(True,)}


def test_prometheus_gets_requests_and_answers(first_night):
    client = client_of(first_night)
    label = client.post("/predict", content=PHOTO).json()["label"]
    client.post("/predict", content=b"")
    lines = client.get("/metrics").text

    assert 'pestline_requests_total{path="/predict",status="422"} 1.0' in lines
    assert f'pestline_answers_total{{label="{label}"' in lines
    assert client_of(first_night, "secret").get("/metrics").status_code == 401


def test_an_exported_model_serves_anywhere_and_a_stalled_upload_holds_nothing_up(
    first_night, tmp_path
):
    first_night.pestline("export", tmp_path, "--format", "onnx")
    port = free_port()
    script = (
        "from pestline import cli; from pestline.service import uploads\n"
        "uploads._SILENT_SECONDS = 1; cli.main()"
    )
    command = ["python", "-c", script, "serve", "--port", str(port), "--model", FIELD_MODEL]
    start = b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\nabc"
    with subprocess.Popen(command, cwd=tmp_path) as server:
        try:
            wait_for(lambda: is_listening(port), "the service")
            with socket.create_connection(("127.0.0.1", port), 60) as stalled:
                stalled.sendall(start)
                reply = httpx.post(
                    f"http://127.0.0.1:{port}/predict", content=PHOTO, trust_env=False
                )
                assert reply.json()["release"] is None
                server.terminate()
                assert b" 408 " in stalled.recv(100)
        finally:
            server.terminate()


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
