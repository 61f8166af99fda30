"""The `train-finder` stage: `models/finder-candidate`, made again only when its boxes change."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pipeline.dataset.erased import Erased
from pipeline.dataset.model_summary import RECORD
from pipeline.photos.boxes import UNIDENTIFIED, sizes
from pipeline.progress import log
from pipeline.workspace.outputs import OutputWriter, verify_output
from pipeline.workspace.paths import Workspace
from pipeline.workspace.stage_versions import stage_version
from training.field.levels import Levels
from training.files import FIELD_FINDER, FINDER_WEIGHTS
from training.finder.frames import Frame, Frames, stamp_of, validated_frames
from training.finder.params import FinderParams
from training.finder.record import FILES, FinderRecord, copy_finder

_LEAST_STEPS = 0.2  # Of a first training's, for one that goes on from the current finder.
_LATER_PACE = 0.5
_DIMMEST = 0.1  # The share of frames that are too few to teach their light.
_BOXES_FOR_A_THRESHOLD, _FRAMES_FOR_A_THRESHOLD = 2000, 30


def run(workspace: Workspace) -> None:
    params, frames = FinderParams.load(workspace), validated_frames(workspace)
    output = OutputWriter(workspace, workspace.finder_candidate)
    output.folder.mkdir(parents=True, exist_ok=True)
    if not any(len(frame.edges) for frame in frames.train):
        for name in reversed(FILES):
            output.remove(name)
        log.info("train-finder: no training frame has boxes yet")
        return
    verify_output(workspace, workspace.finder)
    version = stage_version("train-finder")
    erased = Erased.load(workspace).boxed
    recipe = f"{version}-{erased}" if erased else str(version)
    id_ = stamp_of(frames.train, recipe, params.model_dump_json(), stamp_of(frames.val))
    candidate, current = map(FinderRecord.in_folder, (output.folder, workspace.finder))
    if candidate and candidate.id == id_:
        log.info("train-finder: the boxes are unchanged, so it is not trained again")
        return
    origin = current and (current.version, current.params["pretrained"], current.erased)
    if origin != (version, params.pretrained, erased):
        current = None
    with workspace.scratch() as scratch:
        record = _train(id_, params, frames, current, workspace.finder, scratch)
        record.erased = erased
        output.remove(RECORD)
        copy_finder(scratch, output, record)
    start = f"from the finder {current.id}" if current else "from the start"
    log.info(
        "train-finder: %s boxes in %s frames, %s steps %s",
        *(f"{n:,}" for n in (record.boxes, len(frames.train), record.steps)),
        start,
    )


def _train(
    id_: str,
    params: FinderParams,
    frames: Frames,
    current: FinderRecord | None,
    current_folder: Path,
    folder: Path,
) -> FinderRecord:
    import torch
    from safetensors.torch import load_file, save_file

    from training.finder import export
    from training.finder.fitting import fit
    from training.finder.network import Network
    from training.finder.patches import Patches
    from training.finder.scores import mark

    torch.manual_seed(params.seed)
    network = Network(pretrained=params.pretrained and not current)
    if current:
        network.load_state_dict(load_file(current_folder / FINDER_WEIGHTS))
    learnt = set(current.learnt if current else ())
    levels = Levels.fitting(
        [sizes(f.edges) for f in frames.train], current.levels if current else None
    )
    steps = steps_to_take(params, frames.train, current)
    patches = Patches(frames.train, levels, learnt, params.seed + len(learnt))
    network = fit(network, patches, steps, params.batch_size, _LATER_PACE if current else 1)
    learnt = learnt.intersection(f.stamp for f in frames.train) | {f.stamp for f in patches.frames}
    del patches

    weights = {name: tensor.contiguous() for name, tensor in network.state_dict().items()}
    save_file(weights, folder / FINDER_WEIGHTS, {"format": "1"})
    dim = float(np.quantile([frame.brightness for frame in frames.train], _DIMMEST))
    graph, file = export.trace(network), folder / FIELD_FINDER
    file.write_bytes(export.described(graph, id_, levels, dim, threshold=0))
    threshold = mark(file, _to_choose_a_threshold_on(frames)).best_threshold()
    file.write_bytes(export.described(graph, id_, levels, dim, threshold))
    return FinderRecord(
        id=id_,
        classes=[UNIDENTIFIED],
        params=params.model_dump(),
        version=stage_version("train-finder"),
        levels=levels,
        threshold=threshold,
        steps=steps,
        started_from=current.id if current else None,
        boxes=sum(len(frame.edges) for frame in frames.train),
        learnt=sorted(learnt),
    )


def steps_to_take(
    params: FinderParams, train: Sequence[Frame], current: FinderRecord | None
) -> int:
    """All of them once half the frames are new, or the parameters are."""
    if current is None or current.params != params.model_dump():
        return params.steps
    learnt = set(current.learnt)
    new = sum(frame.stamp not in learnt for frame in train) / len(train)
    return math.ceil(params.steps * min(1, max(_LEAST_STEPS, 2 * new)))


def _to_choose_a_threshold_on(frames: Frames) -> list[Frame]:
    """The validation frames and, while those are few, some that it has learnt from.

    A step of 0.01 moves the count by 3%, and a few frames place it less well than that.
    """
    chosen = list(frames.val)
    for frame in sorted(frames.train, key=lambda frame: not len(frame.edges)):
        boxes = sum(len(one.edges) for one in chosen)
        if boxes >= _BOXES_FOR_A_THRESHOLD or (boxes and len(chosen) >= _FRAMES_FOR_A_THRESHOLD):
            break
        chosen.append(frame)
    return chosen
