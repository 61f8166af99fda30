"""The two presets that need a GPU: the speed of `paper`, and the accuracy of `accurate`."""

import os
from collections.abc import Callable
from pathlib import Path
from time import perf_counter

import pandas as pd
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.utils.data import DataLoader, Dataset
from torchvision import transforms

from benchmarks import folds
from benchmarks.figures import Figure
from benchmarks.measuring import measure, new_workspace
from pipeline.workspace.paths import Workspace
from training.data.examples import StoredExamples
from training.data.photos import in_split, validated_photos
from training.fitting.gradients import GradientSteps
from training.fitting.initialise import untrained
from training.fitting.loss import fuse_loss
from training.model.fpnt import Fpnt
from training.model.hardware import device
from training.params import TrainParams

_SPEED = "`paper`, training from real shards"
_ACCURACY = "`accurate`, top-1 by five-fold grouped cross-validation"
_STEPS = 80


def run(data: Path, scratch: Path) -> list[Figure]:
    if not torch.cuda.is_available():
        return [
            Figure(_SPEED, "Not measured: needs a GPU", target="3 times a plain loop"),
            Figure(_ACCURACY, "Not measured: needs a GPU", target="3 points above `nightly`"),
        ]
    workspace = Workspace(new_workspace(scratch / "rice", "--ip102", data / "ip102-rice"))
    measure(workspace.root, "pestline", "run", "--until", "validate")
    return [
        speed(workspace, TrainParams.parse({"preset": "paper", "pretrained": False}), _STEPS),
        accuracy(workspace, TrainParams.parse({"preset": "accurate"}), TrainParams()),
    ]


def speed(workspace: Workspace, params: TrainParams, steps: int) -> Figure:
    train = in_split(validated_photos(workspace), "train")
    photos = train.sample(steps * params.batch_size, replace=True, random_state=0)
    plain = _rate(_plain_loop(params, photos), len(photos))
    model = untrained(params, photos)
    own = _rate(
        GradientSteps(params, model, StoredExamples(model, photos), photos).run_epoch, len(photos)
    )
    peer = f"A plain loop with Pillow: {plain:.0f} photos/s"
    return Figure(_SPEED, f"{own:.0f} photos/s", peer, "3 times a plain loop", own >= 3 * plain)


def accuracy(workspace: Workspace, accurate: TrainParams, nightly: TrainParams) -> Figure:
    own, peer = (folds.cross_validate(workspace, params)[0] for params in (accurate, nightly))
    met = bool(own.right.mean() >= peer.right.mean() + 0.03)
    return Figure(
        _ACCURACY,
        folds.top1(own),
        f"`nightly`: {folds.top1(peer)}",
        "3 points above `nightly`",
        met,
    )


def _rate(epoch: Callable[[int], float], photos: int) -> float:
    """Of the second epoch, since the first warms up and compiles."""
    epoch(1)
    start = perf_counter()
    epoch(2)
    return photos / (perf_counter() - start)


class _PillowPhotos(Dataset[tuple[Tensor, int]]):
    def __init__(self, photos: pd.DataFrame, model: Fpnt) -> None:
        self._places, self._targets = photos.place.tolist(), model.class_numbers(photos)
        turns = [transforms.RandomRotation((degrees, degrees)) for degrees in (30, 60, 90)]
        self._augment = transforms.Compose(
            [
                transforms.RandomResizedCrop(model.design.size, scale=(0.1, 0.95)),
                transforms.RandomApply([transforms.RandomChoice(turns)], p=0.3),
                transforms.ColorJitter(brightness=0.7, saturation=0.5),
                transforms.GaussianBlur(7, (0.1, 1.5)),
                transforms.ToTensor(),
            ]
        )

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, row: int) -> tuple[Tensor, int]:
        pixels = 255 * self._augment(self._places[row].load().content())
        return pixels + 5 * torch.randn_like(pixels), int(self._targets[row])


def _plain_loop(params: TrainParams, photos: pd.DataFrame) -> Callable[[int], float]:
    model = untrained(params, photos).train()
    optimiser = torch.optim.Adam(model.parameters())
    loader = DataLoader(
        _PillowPhotos(photos, model),
        params.batch_size,
        num_workers=max(0, (os.cpu_count() or 1) - 2),
        pin_memory=torch.cuda.is_available(),
    )

    def epoch(_: int) -> float:
        for pixels, numbers in loader:
            targets = F.one_hot(numbers.to(device()), len(model.classes)).float()
            loss = fuse_loss(model(pixels.to(device())), targets, params)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        return loss.item()

    return epoch
