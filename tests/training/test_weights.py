import json
import shutil

import safetensors.torch
import torch

from training.files import HEAD
from training.model.hardware import device
from training.weights import load_model


def test_a_saved_model_loads_whatever_becomes_of_the_parameters(first_night, tmp_path):
    folder = shutil.copytree(first_night.workspace.current, tmp_path / "model")
    with safetensors.safe_open(folder / HEAD, "pt") as file:
        about = json.loads(file.metadata()["pestline"])
    about["params"] |= {"preset": "withdrawn", "renamed_since": 1, "epochs": -1}
    weights = safetensors.torch.load((folder / HEAD).read_bytes())
    safetensors.torch.save_file(weights, folder / HEAD, {"pestline": json.dumps(about)})
    pixels = torch.full((1, 3, 64, 64), 100.0, device=device())

    saved, again = (load_model(path) for path in (first_night.workspace.current, folder))

    assert again.answer(pixels).probabilities.equal(saved.answer(pixels).probabilities)
