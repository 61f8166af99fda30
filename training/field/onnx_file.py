"""Opens one of our ONNX files, which each describe themselves in their metadata."""

import json
from pathlib import Path
from typing import Any, NamedTuple, Self

import onnx
import onnxruntime
from google.protobuf.message import DecodeError
from onnx.external_data_helper import ExternalDataInfo, uses_external_data

from pipeline.errors import PestlineError
from training.files import check_model_format

ABOUT = "pestline"  # The key in the file's metadata.
INPUT = "pixels"


class OnnxFile(NamedTuple):
    """One that has been read, with any weights that lie beside it, so that it stands alone."""

    path: Path
    data: bytes

    @classmethod
    def at(cls, path: Path, what: str = "model") -> Self:
        if not path.is_file():
            raise PestlineError(
                f"There is no {what} at {path}: make one with `pestline run`, "
                "or restore it with `dvc pull`."
            )
        try:
            graph = onnx.load_model_from_string(path.read_bytes())
        except DecodeError:
            raise _damaged(path, what) from None
        for tensor in filter(uses_external_data, graph.graph.initializer):
            _take_in(tensor, path)
        return cls(path, graph.SerializeToString())

    def session(self, threads: int) -> onnxruntime.InferenceSession:
        """0 `threads` means one for each core."""
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        return onnxruntime.InferenceSession(self.data, options, ["CPUExecutionProvider"])


def open_onnx(
    file: Path | OnnxFile, what: str, needs: str, threads: int
) -> tuple[onnxruntime.InferenceSession, dict[str, Any]]:
    """The description of this kind of file `needs` a key."""
    file = OnnxFile.at(file, what) if isinstance(file, Path) else file
    try:
        session = file.session(threads)
        about = json.loads(session.get_modelmeta().custom_metadata_map[ABOUT])
    except Exception:  # noqa: BLE001 - ONNX Runtime's errors share no class
        raise _damaged(file.path, what) from None
    check_model_format(about, file.path)
    if needs not in about:
        raise PestlineError(f"{file.path} is one of pestline's files, but no {what}: name another.")
    return session, about


def _take_in(tensor: onnx.TensorProto, path: Path) -> None:
    """onnx's own loader refuses links, which DVC may be set to make of its outputs."""
    place = ExternalDataInfo(tensor)
    weights = path.with_name(Path(place.location).name)
    try:
        with weights.open("rb") as file:
            file.seek(place.offset or 0)
            tensor.raw_data = file.read(place.length)
    except FileNotFoundError:
        raise PestlineError(
            f"{path} needs {weights.name} beside it: restore that with `dvc pull`, or make a "
            "single file with `pestline export --format onnx`."
        ) from None
    tensor.ClearField("external_data")
    tensor.ClearField("data_location")


def _damaged(path: Path, what: str) -> PestlineError:
    return PestlineError(
        f"{path} is damaged, or no {what} of pestline's: restore it with `dvc pull --force`."
    )
