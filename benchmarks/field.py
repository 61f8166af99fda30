"""A workspace's current model in the field: one photo, and the service under load."""

import os
import subprocess
import sys
import timeit
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from time import perf_counter

import httpx
import psutil

from benchmarks.figures import Figure
from pestline.night.local_airflow import is_listening
from pipeline.dataset.taxonomy import Taxonomy
from pipeline.workspace.paths import Workspace
from testbed.machine import free_port, wait_for
from training.field.classifier import FieldModel
from training.files import FIELD_MODEL
from training.registry.record import ModelRecord

_REQUESTS = 2000
_CLIENTS = 16

# In a process of its own, with OpenMP as it is by default, which is the fastest on an idle machine.
_EAGER = """
import statistics, sys, timeit, torch
from pathlib import Path
from training import weights
from training.field import pixels
model, photo = weights.load_model(Path(sys.argv[1])).cpu(), Path(sys.argv[2]).read_bytes()
def answer():
    square = torch.tensor(pixels.from_file(photo, model.design.size))
    model.answer(square.permute(2, 0, 1)[None].float())
with torch.inference_mode():
    print(1000 * statistics.median(timeit.repeat(answer, number=1, repeat=50)))
"""


def one_photo(workspace: Workspace, photo: Path) -> Figure:
    model, data = FieldModel(workspace.current / FIELD_MODEL), photo.read_bytes()
    own = 1000 * median(timeit.repeat(lambda: model.predict(data, Taxonomy()), number=1, repeat=50))
    plain = {name: value for name, value in os.environ.items() if name != "OMP_WAIT_POLICY"}
    command = [sys.executable, "-c", _EAGER, str(workspace.current), str(photo)]
    eager = float(subprocess.check_output(command, env=plain))
    export = ModelRecord.read(workspace.current).export
    assert export is not None
    return Figure(
        "One photo, from its bytes to its classes",
        f"{own:.0f} ms in {export.precision}",
        f"Eager PyTorch: {eager:.0f} ms",
        "Half the time",
        own <= eager / 2,
    )


def under_load(workspace: Workspace, photos: list[Path], other_model: bytes) -> Figure:
    port = free_port()
    memory: dict[int, float] = {}

    def ask(number: int) -> str | None:
        if number == _REQUESTS // 2:
            workspace.write(workspace.current / FIELD_MODEL, other_model)
        response = client.post("/predict", content=photos[number % len(photos)].read_bytes())
        memory[number] = server.memory_info().rss / 10**6
        return response.json()["model"] if response.is_success else None

    server = psutil.Popen(["pestline", "serve", "--port", str(port)], cwd=workspace.root)
    try:
        wait_for(lambda: is_listening(port), "the service")
        with (
            httpx.Client(
                base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False
            ) as client,
            ThreadPoolExecutor(_CLIENTS) as clients,
        ):
            start = perf_counter()
            models = list(clients.map(ask, range(_REQUESTS)))
            rate = _REQUESTS / (perf_counter() - start)
    finally:
        server.terminate()
        server.wait()
    marks = [memory[int(share * _REQUESTS) - 1] for share in (0.2, 0.45, 0.7, 1)]
    errors, swapped = models.count(None), len(set(models) - {None}) == 2
    return Figure(
        f"The service: {_REQUESTS:,} requests from {_CLIENTS} clients, the model swapped midway",
        f"{errors} errors, {rate:.0f} photos/s; "
        + "{:.0f} to {:.0f} MB before the swap, {:.0f} to {:.0f} MB after".format(*marks),
        target="No error, flat memory",
        met=not errors and swapped and marks[1] < 1.1 * marks[0] and marks[3] < 1.1 * marks[2],
    )
