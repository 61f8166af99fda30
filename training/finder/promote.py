"""The `promote-finder` stage: `models/finder`, and a report that says why."""

from pipeline.dataset.finder_scores import FinderEvaluation
from pipeline.dataset.promotion import Promotion
from pipeline.errors import PestlineError
from pipeline.progress import log
from pipeline.releases.lines import FINDER
from pipeline.workspace.outputs import OutputWriter
from pipeline.workspace.paths import Workspace
from training.files import FIELD_FINDER
from training.finder.contest import judge
from training.finder.frames import validated_frames
from training.finder.record import FinderRecord, copy_finder
from training.finder.scores import mark
from training.registry.rollback import Rollback, fetch_model


def run(workspace: Workspace) -> None:
    output = OutputWriter(workspace, workspace.finder)
    output.folder.mkdir(parents=True, exist_ok=True)
    rollback = Rollback.load(workspace, FINDER)
    candidate, current = map(FinderRecord.in_folder, (workspace.finder_candidate, output.folder))
    if rollback.release:
        if current is None or current.id != rollback.model:
            with workspace.scratch() as scratch:
                copy_finder(fetch_model(workspace, rollback.release, scratch), output)
        promotion = rollback.holding(FINDER)
    elif candidate is None:
        promotion = Promotion(promoted=False, reason="No training frame has boxes yet.")
    elif current and current.id == candidate.id:
        promotion = Promotion(promoted=False, reason="The candidate is already the current finder.")
    else:
        promotion = _contest(workspace, candidate, current)
        if promotion.promoted:
            copy_finder(workspace.finder_candidate, output, _with_scores(workspace, candidate))
    workspace.write(workspace.finder_promotion, promotion.to_bytes())
    log.info("promote-finder: %s", promotion)


def _contest(
    workspace: Workspace, candidate: FinderRecord, current: FinderRecord | None
) -> Promotion:
    if current is None:
        return Promotion(promoted=True, reason="It is the first finder.")
    between, last = f"{candidate.id} {current.id}", Promotion.find(workspace.finder_promotion)
    if last and last.between == between:  # A candidate's id covers its validation frames.
        return last
    val = validated_frames(workspace).val
    if not any(len(frame.edges) for frame in val):
        return Promotion(promoted=True, reason="No validation frame has boxes to compare them on.")
    new, old = (
        mark(one / FIELD_FINDER, val) for one in (workspace.finder_candidate, workspace.finder)
    )
    return judge([frame.group for frame in val], new, old).model_copy(update={"between": between})


def _with_scores(workspace: Workspace, candidate: FinderRecord) -> FinderRecord:
    evaluation = FinderEvaluation.find(workspace.finder_metrics)
    if evaluation is None or evaluation.finder != candidate.id:
        raise PestlineError("The finder's candidate has not been evaluated: run `pestline run`.")
    return candidate.model_copy(
        update={"metrics": evaluation.test.values() if evaluation.test else {}}
    )
