"""`pestline export --format onnx`: a model as the one file that a device needs."""

import tempfile
from pathlib import Path

from pipeline.errors import PestlineError
from pipeline.releases.lines import MODEL
from pipeline.workspace.paths import Workspace
from training.field.classifier import FieldModel
from training.field.onnx_file import OnnxFile
from training.files import FIELD_MODEL
from training.registry.rollback import fetch_model, release_of


def export_for_a_device(workspace: Workspace, version: str | None, folder: Path) -> str:
    """An earlier file is replaced in one step, since a device may be fetching it."""
    if folder.resolve() == workspace.current:
        raise PestlineError(f"{folder} is the model's own folder: export into another.")
    with workspace.scratch() as scratch:
        source = workspace.current
        if version:
            source = fetch_model(workspace, release_of(workspace, MODEL, version), scratch)
        file = OnnxFile.at(source / FIELD_MODEL)
    model, data = FieldModel(file), file.in_one_piece()
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".export-") as staging:
        Path(staging, FIELD_MODEL).write_bytes(data)
        Path(staging, FIELD_MODEL).replace(folder / FIELD_MODEL)
    return f"Wrote the model {model.id} to {folder / FIELD_MODEL}: {len(data) / 1e6:.0f} MB."
