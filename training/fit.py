"""The one training loop. It saves its whole state after each epoch, and starts from that state."""

import io
import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
import torch.distributed as dist
import torch.nn.functional as F
from dvclive import Live
from torch import Tensor, nn

from pipeline.errors import PestlineError
from pipeline.progress import progress
from pipeline.workspace import Workspace
from training import schedule
from training.augment import mix_up
from training.devices import device, fast_precision
from training.examples import Examples, examples
from training.finish import calibrated_loss
from training.fpnt import Fpnt
from training.loss import class_weights, fuse_loss
from training.params import TrainParams
from training.photos import class_numbers

_STEPS_WORTH_COMPILING = 3000  # Compiling takes a minute, and saves a fifth of each step.


@dataclass(frozen=True)
class Job:
    workspace: Workspace
    params: TrainParams
    train: pd.DataFrame
    val: pd.DataFrame
    folder: Path  # Belongs to exactly these parameters and photos.

    @property
    def checkpoint(self) -> Path:
        return self.folder / "checkpoint.pt"

    @property
    def curves(self) -> Path:
        return self.folder / "curves"


@dataclass
class Checkpoint:
    weights: dict[str, Tensor]
    best_weights: dict[str, Tensor]
    optimiser: dict[str, Any] | None = None
    history: list[dict[str, float]] = field(default_factory=list)  # From epoch 0, the start.

    @classmethod
    def load(cls, job: Job) -> "Checkpoint":
        return cls(**torch.load(job.checkpoint, map_location="cpu", weights_only=True))

    def save(self, job: Job) -> None:
        torch.save(vars(self), buffer := io.BytesIO())
        job.workspace.write(job.checkpoint, buffer.getvalue())

    @property
    def best_epoch(self) -> int:
        return int(np.argmin([epoch["val_loss"] for epoch in self.history]))

    def is_over(self, params: TrainParams) -> bool:
        done = len(self.history) - 1
        return done >= params.epochs or done - self.best_epoch >= (params.patience or math.inf)


def trained_part(model: Fpnt) -> nn.Module:
    return model if model.params.fine_tune else model.head


def fit(job: Job, model: Fpnt) -> None:
    """Carries `job.checkpoint` on to the end. Under `torchrun`, every process calls it."""
    state = Checkpoint.load(job)
    trained_part(model).load_state_dict(state.weights)
    trainer = Trainer(model, examples(job.workspace, model, job.train), job.train)
    if state.optimiser:
        trainer.optimiser.load_state_dict(state.optimiser)
    val = examples(job.workspace, model, job.val)
    val_targets = torch.tensor(class_numbers(job.val, model.classes))
    live = _resume_log(job, state) if trainer.rank == 0 else None

    while not state.history or not state.is_over(job.params):
        epoch = len(state.history)
        scores = {"train_loss": trainer.run_epoch(epoch)} if epoch else {}
        # One process judges for all, so that all stop together.
        shared = [scores | _validate(model, val, val_targets) if live else {}]
        if dist.is_initialized():
            dist.broadcast_object_list(shared)
        state.history.append(shared[0])
        if not all(map(math.isfinite, shared[0].values())):
            raise PestlineError(
                f"Training diverged in epoch {epoch}: lower `train.learning_rate` or "
                "`train.backbone_learning_rate` in params.yaml."
            )
        if live:
            weights = trained_part(model).state_dict()
            state.weights = {name: value.to("cpu", copy=True) for name, value in weights.items()}
            state.optimiser = trainer.optimiser.state_dict()
            if state.best_epoch == epoch:
                state.best_weights = state.weights
            state.save(job)
            _log(live, shared[0])
    if live:
        live.end()


class Trainer:
    """Gradient steps. Chance depends only on the seed and the step, so a resumed run is equal."""

    def __init__(self, model: Fpnt, examples: Examples, photos: pd.DataFrame) -> None:
        self._params = params = model.params
        self._examples = examples
        self._device = device()
        self.rank = dist.get_rank() if dist.is_initialized() else 0
        self._processes = dist.get_world_size() if dist.is_initialized() else 1
        self._classes = len(model.classes)
        self._targets = torch.tensor(class_numbers(photos, model.classes))
        self._weights = class_weights(self._targets, self._classes, params.balance).to(self._device)
        self.optimiser = _optimiser(model)
        self._network: Any = trained_part(model)
        on_gpu = self._device.type == "cuda"
        if on_gpu:
            torch.backends.cudnn.benchmark = True
            model.backbone.network.to(memory_format=torch.channels_last)
        if self._processes > 1:
            # A gate that is closed for a whole batch, or a backbone's last layers, go unused.
            self._network = nn.parallel.DistributedDataParallel(
                self._network, find_unused_parameters=True
            )
        steps = params.epochs * len(photos) / params.batch_size
        if on_gpu and params.fine_tune and steps > _STEPS_WORTH_COMPILING:
            self._network = torch.compile(self._network)

    def run_epoch(self, epoch: int) -> float:
        """The mean loss of epoch 1, 2, ..."""
        params = self._params
        random = np.random.default_rng([params.seed, epoch])
        steps = schedule.batches(len(self._targets), params.batch_size, self._processes, random)
        random = random.spawn(self._processes)[self.rank]
        torch.manual_seed(random.integers(2**63))
        self._network.train()
        total = torch.zeros((), device=self._device)  # Read once, so that no step waits for it.
        with progress(f"Epoch {epoch}", len(steps)) as advance:
            for step, (inputs, targets) in enumerate(self._prefetched(steps, random)):
                for group in self.optimiser.param_groups:
                    now = epoch - 1 + step / len(steps)
                    group["lr"] = schedule.learning_rate(group["peak"], now, params)
                with fast_precision(self._device):
                    outputs = self._network(inputs)
                loss = fuse_loss(outputs, targets, params)
                self.optimiser.zero_grad()
                loss.backward()
                self.optimiser.step()
                total += loss.detach()
                advance(1)
        return total.item() / len(steps)

    def _prefetched(
        self, steps: list[list[np.ndarray]], random: np.random.Generator
    ) -> Iterator[tuple[Tensor, Tensor]]:
        """The next batch is read, decoded and augmented while this one trains."""
        with ThreadPoolExecutor(1) as thread:
            coming = thread.submit(self._batch, steps[0][self.rank], random)
            for step in steps[1:]:
                ready = coming.result()
                coming = thread.submit(self._batch, step[self.rank], random)
                yield ready
            yield coming.result()

    def _batch(self, rows: np.ndarray, random: np.random.Generator) -> tuple[Tensor, Tensor]:
        numbers = self._targets[rows].to(self._device)
        smoothing = self._params.label_smoothing
        targets = F.one_hot(numbers, self._classes) * (1 - smoothing) + smoothing / self._classes
        batch = self._examples.inputs(rows, random), targets * self._weights[numbers, None]
        return mix_up(*batch, random) if "mixup" in self._params.augment else batch


def _optimiser(model: Fpnt) -> torch.optim.Optimizer:
    """Adam, if `weight_decay` is 0. Only the weights of layers decay."""
    params = model.params
    parts = [(model.head, params.learning_rate), (model.backbone, params.backbone_learning_rate)]
    groups: dict[tuple[float, float], list[nn.Parameter]] = {}
    for part, peak in parts:
        for name, weights in part.named_parameters():
            decays = name.endswith("weight") and weights.dim() > 1
            if weights.requires_grad:
                groups.setdefault((peak, params.weight_decay * decays), []).append(weights)
    return torch.optim.AdamW(
        {"params": weights, "peak": peak, "weight_decay": decay}
        for (peak, decay), weights in groups.items()
    )


@torch.no_grad()
def _validate(model: Fpnt, val: Examples, targets: Tensor) -> dict[str, float]:
    model.eval()
    fused = torch.cat([model.head(batch).fused.cpu() for batch in val.features()])
    top1 = (fused.argmax(dim=1) == targets).float().mean().item()
    return {"val_loss": calibrated_loss(fused, targets), "val_top1": top1}


def _resume_log(job: Job, state: Checkpoint) -> Live:
    """Written again from the checkpoint, since a kill may have left it an epoch ahead or behind."""
    live = Live(str(job.curves), save_dvc_exp=False, dvcyaml=False)
    for scores in state.history:
        _log(live, scores)
    return live


def _log(live: Live, scores: dict[str, float]) -> None:
    for name, value in scores.items():
        live.log_metric(name, value)
    live.next_step()
