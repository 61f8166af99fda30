"""From training and validation photos to a finished model. It is never given the test split."""

from training.distributed import fit_in_processes
from training.features import cached_features
from training.finish import finish
from training.fit import fit
from training.fpnt import Fpnt
from training.inference import describe
from training.job import Checkpoint, Job
from training.start import start, untrained


def learn(job: Job) -> Fpnt:
    model = untrained(job.params, job.train)
    if not job.checkpoint.exists():
        start(job.workspace, model, job.train)
        weights = model.trained_part().state_dict()
        Checkpoint(weights, weights).save(job)
    if job.params.processes == 1:
        fit(job, model)
    else:
        if not job.params.fine_tune:
            cached_features(job.workspace, model.backbone, job.val)  # Once, not in each process.
        fit_in_processes(job)
    model.trained_part().load_state_dict(Checkpoint.load(job).best_weights)

    train, val = (
        (describe(job.workspace, model, photos), model.class_numbers(photos))
        for photos in (job.train, job.val)
    )
    finish(model.head.cpu(), job.params, train, val)
    return model.to(model.backbone.device)
