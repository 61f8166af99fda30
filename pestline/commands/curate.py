"""The curators' commands."""

from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

import typer

app = typer.Typer()

Who = Annotated[
    str | None, typer.Option(help="The name to log decisions under. By default, your login.")
]


_SELECTION, _ACTION = "Instead of a file, select photos", "and say what to do with them"


def _selecting(help_: str) -> Any:
    return typer.Option(help=help_, rich_help_panel=_SELECTION)


def _day(help_: str) -> Any:
    return typer.Option(
        formats=["%Y-%m-%d"], metavar="DATE", help=help_, rich_help_panel=_SELECTION
    )


def _doing(name: str, help_: str) -> Any:
    return typer.Option(name, help=help_, rich_help_panel=_ACTION)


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
    from quality.review.app.launch import open_review

    workspace = Workspace.find()
    propose_boxes(workspace)  # The night has, unless this is a clone or it ran as `dvc repro`.
    open_review(workspace, who or default_curator(), port, browser)


@app.command()
def sheet(
    queue: Annotated[str, typer.Argument(help="Part of its title, such as unlabelled or wrong.")],
    file: Annotated[Path, typer.Argument(help="The workbook to make, ending in .xlsx.")],
) -> None:
    """Write a review queue as a workbook with pictures, for `pestline decide` to take back."""
    from pipeline.workspace.paths import Workspace
    from quality.review.sheets.workbook import queue_named, write_workbook

    typer.echo(write_workbook(Workspace.find(), queue_named(queue), file))


@app.command()
def decide(
    file: Annotated[
        Path | None, typer.Argument(help="A workbook or CSV with id or key, action and label.")
    ] = None,
    who: Who = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would change.")] = False,
    undo: Annotated[
        bool,
        typer.Option("--undo", help="Take back your last batch, or each selected photo's last."),
    ] = False,
    device: Annotated[str | None, _selecting("From this device.")] = None,
    source: Annotated[str | None, _selecting("From this source.")] = None,
    prefix: Annotated[str | None, _selecting("Whose key starts so.")] = None,
    labelled: Annotated[str | None, _selecting("That have this label now.")] = None,
    since: Annotated[datetime | None, _day("Taken on this day or later.")] = None,
    until: Annotated[datetime | None, _day("Taken on this day or earlier.")] = None,
    relabel: Annotated[str | None, _doing("--relabel", "Give them this class.")] = None,
    confirm: Annotated[bool, _doing("--confirm", "Keep their labels.")] = False,
    reject: Annotated[bool, _doing("--reject", "Leave them out of the data set.")] = False,
    restore: Annotated[bool, _doing("--restore", "Take them back in.")] = False,
) -> None:
    """Log the decisions in a spreadsheet, or one decision on many photos."""
    from pipeline.dataset.decisions import Action, default_curator
    from pipeline.workspace.paths import Workspace
    from quality.review.app.collecting import collect
    from quality.review.sheets.deciding import Order, carry_out
    from quality.review.sheets.selection import Selection

    days = (day.date() if day else None for day in (since, until))
    selection = Selection(device, source, prefix, labelled, *days)
    flags = {"relabel": relabel is not None, "confirm": confirm, "reject": reject}
    flags |= {"restore": restore, "undo": undo}
    actions = [Action(name) for name, is_given in flags.items() if is_given]
    action = actions[0] if actions else None
    if len(actions) > 1:
        raise typer.BadParameter(f"give only one of --{', --'.join(flags)}")
    if file and (selection or action):
        raise typer.BadParameter("a file says itself what to do, and to which photos")
    if not (file or selection or undo):
        raise typer.BadParameter("give a file, or select photos, as with --device")
    order = Order(who or default_curator(), file, selection, action, relabel, dry_run)
    workspace = Workspace.find()
    collect(workspace)  # Those edits came first, so this order must outrank them.
    typer.echo("\n".join(carry_out(workspace, order)))
