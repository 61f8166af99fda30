"""A retraining that is still owed: why it failed, who is asked, and whether to start it again."""

from pipeline.releases.history import find_release, latest
from pipeline.releases.lines import LINES
from pipeline.releases.retraining import is_behind
from pipeline.workspace.paths import Workspace
from pipeline.workspace.runs import Approval, Run


def note_approval(workspace: Workspace, owner: str, asked_of: str | None) -> None:
    """Promoting forgets the question, so one that is left at the end of its run was rejected."""
    run = Run.load(workspace) or Run()
    if asked_of:
        run.approval = Approval(data=find_release(workspace, asked_of).tag, owner=owner)
    elif run.approval and run.approval.owner == owner:
        run.approval.is_rejected = True
    run.save(workspace)


def to_retrain_on(workspace: Workspace, run: Run) -> str | None:
    """The newest release if it is new, or its retraining never came to an end or a question."""
    data = latest(workspace, "data")
    if data is None or (run.approval and run.approval.data == data.tag):
        return None
    is_due = data.tag in run.released or any(is_behind(workspace, line) for line in LINES)
    return data.tag if is_due else None


def training_fault(last: Run) -> str | None:
    """That of the last run that tried to retrain."""
    tried = [last.steps[name] for line in LINES for name in line.steps if name in last.steps]
    return next(
        (step.error for step in tried if step.error), None if tried else last.training_fault
    )
