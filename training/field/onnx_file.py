"""Opens one of our ONNX files, which each describe themselves in their metadata."""

import json
from pathlib import Path
from typing import Any, NamedTuple, Self

import onnxruntime

from pipeline.errors import PestlineError
from training.files import check_model_format, weights_named_in

ABOUT = "pestline"  # The key in the file's metadata.
INPUT = "pixels"


class OnnxFile(NamedTuple):
    """One that has been read, with any weights that lie beside it. It can be sent to a worker."""

    path: Path
    data: bytes
    weights: tuple[tuple[str, bytes], ...] = ()  # Each file's name and bytes.

    @classmethod
    def at(cls, path: Path, what: str = "model") -> Self:
        if not path.is_file():
            raise PestlineError(
                f"There is no {what} at {path}: make one with `pestline run`, "
                "or restore it with `dvc pull`."
            )
        data = path.read_bytes()
        return cls(
            path, data, tuple((name, _beside(path, name)) for name in weights_named_in(data))
        )

    def in_one_piece(self) -> bytes:
        import onnx  # It takes longer to import than a photo does to answer.

        graph, files = onnx.load_model_from_string(self.data), dict(self.weights)
        for tensor in filter(onnx.external_data_helper.uses_external_data, graph.graph.initializer):
            place = onnx.external_data_helper.ExternalDataInfo(tensor)
            tensor.raw_data = bytes(
                memoryview(files[place.location])[place.offset :][: place.length]
            )
            tensor.ClearField("external_data")
            tensor.ClearField("data_location")
        return bytes(graph.SerializeToString())

    def session(self, threads: int) -> onnxruntime.InferenceSession:
        """0 `threads` means one for each core."""
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        if self.weights:  # Left to read them itself, it refuses the links that DVC may make.
            names, files = map(list, zip(*self.weights, strict=True))
            options.add_external_initializers_from_files_in_memory(
                names, files, list(map(len, files))
            )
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


def _beside(path: Path, name: str) -> bytes:
    try:
        return path.with_name(name).read_bytes()
    except FileNotFoundError:
        raise PestlineError(
            f"{path} needs {name} beside it: restore that with `dvc pull`, or make a "
            "single file with `pestline export --format onnx`."
        ) from None


def _damaged(path: Path, what: str) -> PestlineError:
    return PestlineError(
        f"{path} is damaged, or no {what} of pestline's: restore it with `dvc pull --force`."
    )
