"""Opens one of our ONNX files, which each describe themselves in their metadata."""

import json
from pathlib import Path
from typing import Any, NamedTuple, Self

import onnxruntime

from pipeline.errors import PestlineError
from training.files import check_model_format

ABOUT = "pestline"  # The key in the file's metadata.
INPUT = "pixels"


class OnnxFile(NamedTuple):
    """One that has been read, to be sent to a worker."""

    path: Path
    data: bytes

    @classmethod
    def at(cls, path: Path) -> Self:
        return cls(path, path.read_bytes())


def open_onnx(
    file: Path | OnnxFile, what: str, needs: str, threads: int
) -> tuple[onnxruntime.InferenceSession, dict[str, Any]]:
    """The description of this kind of file `needs` a key. 0 `threads` means one for each core."""
    path, source = (file, file) if isinstance(file, Path) else file
    if source is path and not path.is_file():
        raise PestlineError(
            f"There is no {what} at {path}: make one with `pestline run`, "
            "or restore it with `dvc pull`."
        )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    try:
        session = onnxruntime.InferenceSession(source, options, ["CPUExecutionProvider"])
        about = json.loads(session.get_modelmeta().custom_metadata_map[ABOUT])
    except Exception:  # noqa: BLE001 - ONNX Runtime's errors share no class
        raise PestlineError(
            f"{path} is damaged, or no {what} of pestline's: restore it with `dvc pull --force`."
        ) from None
    check_model_format(about, path)
    if needs not in about:
        raise PestlineError(f"{path} is one of pestline's files, but no {what}: name another.")
    return session, about
