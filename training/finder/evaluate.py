"""The `evaluate-finder` stage: the candidate on the test frames. Nothing here decides anything."""

from pipeline.dataset.finder_scores import FinderEvaluation
from pipeline.formats.json_file import NOTHING, rounded
from pipeline.progress import log
from pipeline.workspace.paths import Workspace
from training.files import FIELD_FINDER
from training.finder.frames import stamp_of, validated_frames
from training.finder.record import FinderRecord
from training.finder.scores import mark


def run(workspace: Workspace) -> None:
    record = FinderRecord.in_folder(workspace.finder_candidate)
    if record is None:
        workspace.write(workspace.finder_metrics, NOTHING)
        return
    test = validated_frames(workspace).test
    stamp, evaluation = stamp_of(test, record.id), FinderEvaluation.find(workspace.finder_metrics)
    if evaluation is None or evaluation.stamp != stamp:
        evaluation = FinderEvaluation(finder=record.id, stamp=stamp, test=None)
        if any(len(frame.edges) for frame in test):
            marked = mark(workspace.finder_candidate / FIELD_FINDER, test)
            evaluation.test = marked.summary(record.threshold)
        workspace.write(workspace.finder_metrics, rounded(evaluation))
    log.info("evaluate-finder: %s", evaluation.test or "no test frame has boxes yet")
