"""A first night on real boxed frames, and its finder beside Faster R-CNN and beside contrast."""

import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from PIL import Image

from benchmarks.faster_rcnn import FasterRcnn
from benchmarks.figures import Figure
from benchmarks.measuring import measure, new_workspace
from pipeline.workspace.paths import Workspace
from pipeline.workspace.runs import Run
from training.field.contrast import ContrastFinder
from training.field.finder import TrainedFinder
from training.field.found import Found
from training.files import FIELD_FINDER
from training.finder.frames import Frame, validated_frames
from training.finder.scores import LEAST_SCORE, Marked

# The least AP50 and F1, and the most count error.
_TARGETS = {"cards": (0.78, 0.75, 0.12), "whitefly": (0.82, 0.77, 1.0)}
_FASTER = 10


def run(data: Path, scratch: Path) -> Iterator[Figure]:
    for name in _TARGETS:
        workspace = Workspace(new_workspace(scratch / name, "--frames", data / "frames" / name))
        night = measure(workspace.root, "pestline", "run")
        yield Figure(f"`{name}`: a first night", str(night), "", "600 s", night.seconds < 600)
        yield from _beside_peers(name, workspace)
        yield _detect(name, workspace, data / "frames" / name / "test")


def marked(
    find: Callable[[Image.Image, float], Found], frames: Sequence[Frame]
) -> tuple[Marked, float]:
    """With the seconds from a frame's pixels to its boxes."""
    found, seconds = [], 0.0
    for frame in frames:
        image, start = frame.place.load().content(), time.perf_counter()
        found.append(find(image, LEAST_SCORE))
        seconds += time.perf_counter() - start
    return Marked.of(found, [frame.edges for frame in frames]), seconds / len(frames)


def scores(found: Marked, threshold: float) -> str:
    own = found.summary(threshold)
    return f"AP50 {own.ap50:.3f}, F1 {own.f1:.3f}, count error {own.count_error:.1%}"


def _beside_peers(name: str, workspace: Workspace) -> Iterator[Figure]:
    frames, night = validated_frames(workspace), Run.load(workspace)
    assert night is not None
    finder, training = TrainedFinder(workspace.finder / FIELD_FINDER), night.steps["train-finder"]
    own, own_seconds = marked(finder.find, frames.test)
    peer = FasterRcnn(finder.levels.scale)
    steps = peer.train(frames.train, training.seconds)
    theirs, their_seconds = marked(peer.find, frames.test)

    summary, (ap50, f1, count_error) = own.summary(finder.threshold), _TARGETS[name]
    is_met = summary.ap50 >= ap50 and summary.f1 >= f1 and summary.count_error <= count_error
    yield Figure(
        f"`{name}`: {len(frames.test)} test frames, after {training.seconds:.0f} s of training",
        scores(own, finder.threshold),
        f"Faster R-CNN, {steps} steps: AP50 {theirs.average_precision():.3f}",
        f"AP50 {ap50} and above the peer's, F1 {f1}, count error {count_error:.0%}",
        is_met and summary.ap50 > theirs.average_precision(),
    )
    yield Figure(
        f"`{name}`: the same, with a threshold from its {len(frames.val)} validation frames alone",
        scores(own, marked(finder.find, frames.val)[0].best_threshold()),
    )
    yield Figure(
        f"`{name}`: from a frame's pixels to its boxes",
        f"{own_seconds:.2f} s: {their_seconds / own_seconds:.1f} times as fast",
        f"Faster R-CNN: {their_seconds:.2f} s",
        f"{_FASTER} times",
        their_seconds >= _FASTER * own_seconds,
    )
    contrast, seconds = marked(ContrastFinder().find, frames.test)
    yield Figure(
        f"`{name}`: by contrast, with no training",
        f"{scores(contrast, ContrastFinder.threshold)}; {seconds:.2f} s a frame",
    )


def _detect(name: str, workspace: Workspace, folder: Path) -> Figure:
    cost = measure(workspace.root, "pestline", "detect", folder, "--json")
    return Figure(
        f"`{name}`: `pestline detect` on {len(list(folder.rglob('*.jpg')))} frames", str(cost)
    )
