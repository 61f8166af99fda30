"""The one training loop. It saves its whole state between epochs, and starts from that state."""

import math
import time

import torch
import torch.distributed as dist
from dvclive import Live
from torch import Tensor

from pipeline.errors import PestlineError
from training.data.examples import Examples, examples
from training.fitting.calibration import calibrated_loss
from training.fitting.checkpoint import Checkpoint, Fitting
from training.fitting.gradients import GradientSteps
from training.model.fpnt import Fpnt

# A GPU can be through an epoch sooner than its checkpoint, of over a gigabyte, is written.
_SECONDS_BETWEEN_CHECKPOINTS = 30


def run_epochs(fitting: Fitting, model: Fpnt) -> None:
    """Carries `fitting.checkpoint` on to the end. Under `torchrun`, every process calls it."""
    state = Checkpoint.load(fitting)
    model.trained_part().load_state_dict(state.weights)
    gradients = GradientSteps(
        fitting.params, model, examples(fitting.workspace, model, fitting.train), fitting.train
    )
    if state.optimiser:
        gradients.optimiser.load_state_dict(state.optimiser)
    val, val_targets = (
        examples(fitting.workspace, model, fitting.val),
        model.class_numbers(fitting.val),
    )
    live = _resume_log(fitting, state) if gradients.rank == 0 else None
    saved = time.monotonic()

    while not state.is_over(fitting.params):
        epoch = len(state.history)
        scores = {"train_loss": gradients.run_epoch(epoch)} if epoch else {}
        scores = _agreed(scores | _validate(model, val, val_targets) if live else {})
        if not all(map(math.isfinite, scores.values())):
            raise PestlineError(
                f"Training diverged in epoch {epoch}: lower `train.learning_rate` or "
                "`train.backbone_learning_rate` in params.yaml."
            )
        state.history.append(scores)
        if not live:
            continue
        _log(live, scores)
        state.weights = model.trained_part().state_dict()
        if fitting.params.keep == "last" or state.best_epoch == epoch:
            state.best_weights = {name: v.to("cpu", copy=True) for name, v in state.weights.items()}
        if state.is_over(fitting.params):
            Checkpoint(state.best_weights, state.best_weights, history=state.history).save(fitting)
        elif time.monotonic() - saved >= _SECONDS_BETWEEN_CHECKPOINTS:
            state.optimiser = gradients.optimiser.state_dict()
            state.save(fitting)
            saved = time.monotonic()
    if live:
        live.end()


def _agreed(scores: dict[str, float]) -> dict[str, float]:
    """The first process judges for all, so that all stop together."""
    shared = [scores]
    if dist.is_initialized():
        dist.broadcast_object_list(shared)
    return shared[0]


@torch.no_grad()
def _validate(model: Fpnt, val: Examples, targets: Tensor) -> dict[str, float]:
    model.eval()
    fused = torch.cat([model.head(batch).fused.cpu() for batch in val.features()])
    top1 = (fused.argmax(dim=1) == targets).float().mean().item()
    return {"val_loss": calibrated_loss(fused, targets), "val_top1": top1}


def _resume_log(fitting: Fitting, state: Checkpoint) -> Live:
    """Written again from the checkpoint, since a kill may have left it epochs ahead."""
    live = Live(str(fitting.curves), save_dvc_exp=False, dvcyaml=False)
    for scores in state.history:
        _log(live, scores)
    return live


def _log(live: Live, scores: dict[str, float]) -> None:
    for name, value in scores.items():
        live.log_metric(name, value)
    live.next_step()
