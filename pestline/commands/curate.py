"""The curators' commands."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()

Who = Annotated[
    str | None, typer.Option(help="The name to log decisions under. By default, your login.")
]


@app.command()
def review(
    who: Who = None,
    port: Annotated[
        int | None,
        typer.Option(min=1, max=65535, help="By default 5151, or any free one if that is taken."),
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open the page in your browser.")] = True,
) -> None:
    """Open the review queues in FiftyOne, until Ctrl-C."""
    from pestline.night.steps import propose_boxes
    from pipeline.dataset.decisions import default_curator
    from pipeline.workspace.paths import Workspace
    from quality.review.launch import open_review

    workspace = Workspace.find()
    propose_boxes(workspace)  # The night has, unless this is a clone or it ran as `dvc repro`.
    open_review(workspace, who or default_curator(), port, browser)


@app.command()
def decide(
    file: Annotated[Path, typer.Argument(help="A CSV with id or key, action and label.")],
    who: Who = None,
) -> None:
    """Log the decisions in a spreadsheet: relabel, confirm, reject or restore."""
    from pipeline.dataset.decisions import default_curator
    from pipeline.workspace.paths import Workspace
    from quality.review.sheet import decide_from_sheet

    for line in decide_from_sheet(Workspace.find(), file, who or default_curator()):
        typer.echo(line)
