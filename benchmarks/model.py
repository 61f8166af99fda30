"""The `nightly` preset on IP102's rice pests: its time, accuracy and speed in the field."""

import hashlib
import shutil
from pathlib import Path

from benchmarks import field, folds, strangers
from benchmarks.figures import Figure
from benchmarks.measuring import Cost, measure, new_workspace
from benchmarks.mosaics import ip102_photos
from pipeline.releases.lines import MODEL
from pipeline.workspace.paths import Workspace
from pipeline.workspace.runs import Run
from training.field.onnx_file import OnnxFile
from training.files import FIELD_MODEL
from training.params import TrainParams


def run(data: Path, scratch: Path) -> list[Figure]:
    source = shutil.copytree(data / "ip102-rice", scratch / "ip102", copy_function=shutil.copyfile)
    late = {path: path.read_bytes() for path in sorted(source.rglob("*.jpg"))[::100]}
    for path in late:
        path.unlink()
    workspace = Workspace(new_workspace(scratch / "rice", "--ip102", source))
    night, first = _night(workspace)
    first_model = OnnxFile.at(workspace.current / FIELD_MODEL).in_one_piece()
    stored = _contents(workspace)
    for path, photo in late.items():
        path.write_bytes(photo)
    _, again = _night(workspace)

    added = sum(size for digest, size in _contents(workspace).items() if digest not in stored) / 1e6

    photos = ip102_photos(data)
    return [
        Figure("The whole first night", str(night), target="600 s", met=night.seconds < 600),
        Figure("Of that, train, evaluate and promote", f"{first:.0f} s", "", "300 s", first < 300),
        Figure("The same three after 1% new photos", f"{again:.0f} s", "", "45 s", again < 45),
        Figure(
            "What that promotion adds to the remote", f"{added:.0f} MB", "", "20 MB", added < 20
        ),
        field.one_photo(workspace, photos[0]),
        *accuracy(workspace),
        *strangers.unknown(workspace, data),
        field.under_load(workspace, photos[::20], first_model),
    ]


def accuracy(workspace: Workspace) -> list[Figure]:
    own, baseline = folds.cross_validate(workspace, TrainParams())
    unknown = folds.leave_classes_out(workspace, TrainParams())
    return [
        Figure(
            f"Top-1 on {len(own):,} photos, by five-fold grouped cross-validation",
            folds.top1(own),
            f"Logistic regression: {folds.top1(baseline)}",
            "Not below it; 63.5%",
            bool(own.right.mean() >= max(baseline.right.mean(), 0.635)),
        ),
        Figure(
            "Sure answers, by the same",
            f"{own.sure.mean():.0%} of all, and {own.right[own.sure].mean():.1%} of them right",
            target="95% right",
        ),
        Figure(
            "`unknown`, with a fifth of the classes left out of each fold",
            "{new:.0%} of their photos, {known:.0%} of the others; AUROC {auroc:.2f}".format(
                **unknown
            ),
        ),
    ]


def _contents(workspace: Workspace) -> dict[bytes, int]:
    """The size of each of the models' files, by its hash, as DVC stores them."""
    files = [path for path in workspace.current.parent.rglob("*") if path.is_file()]
    return {hashlib.sha256(path.read_bytes()).digest(): path.stat().st_size for path in files}


def _night(workspace: Workspace) -> tuple[Cost, float]:
    cost, run = measure(workspace.root, "pestline", "run"), Run.load(workspace)
    assert run is not None
    return cost, sum(run.steps[stage].seconds for stage in MODEL.stages)
