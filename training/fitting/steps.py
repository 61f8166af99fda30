"""From training and validation photos to a finished model. It is never given the test split."""

from training.data.examples import describe
from training.data.feature_cache import cached_features
from training.fitting.anchoring import set_anchors
from training.fitting.calibration import calibrate_head
from training.fitting.checkpoint import Checkpoint, Fitting
from training.fitting.distributed import run_epochs_in_processes
from training.fitting.em import refit_gaussians
from training.fitting.epochs import run_epochs
from training.fitting.initialise import initialise, untrained
from training.model.fpnt import Fpnt


def fit_model(fitting: Fitting) -> Fpnt:
    model = untrained(fitting.params, fitting.train)
    if not fitting.checkpoint.exists():
        initialise(fitting.workspace, model, fitting.train, fitting.params.seed)
        weights = model.trained_part().state_dict()
        Checkpoint(weights, weights).save(fitting)
    if fitting.params.processes == 1:
        run_epochs(fitting, model)
    else:
        if not fitting.params.fine_tune:  # Once, not in each process.
            cached_features(fitting.workspace, model.backbone, fitting.val)
        run_epochs_in_processes(fitting)
    model.trained_part().load_state_dict(Checkpoint.load(fitting).best_weights)

    train, val = (
        (describe(fitting.workspace, model, photos), model.class_numbers(photos))
        for photos in (fitting.train, fitting.val)
    )
    head = model.head.cpu()
    refit_gaussians(head, fitting.params.em_steps, train, val)
    set_anchors(model, *train)
    calibrate_head(head, *val)
    return model.to(model.backbone.device)
