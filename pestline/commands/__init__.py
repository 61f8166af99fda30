"""The commands. Each imports what it needs when it runs, so that `--help` is quick."""

import argparse
import os
from typing import Annotated

import typer

from pestline.commands import curate, model, photos, releases, running, survey, upkeep

app = typer.Typer(
    help="Turns a bucket of insect photos into a clean, versioned data set and a retrained "
    "classifier. New here? Try `pestline demo`.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for commands in (running, survey, releases, photos, curate, model, upkeep):
    app.add_typer(commands.app)


def _show_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        typer.echo(f"pestline {version('pestline')}")
        raise typer.Exit


@app.callback()
def _common(
    workspace: Annotated[
        str | None,
        typer.Option(
            metavar="DIR",
            help="For any command. By default $PESTLINE_WORKSPACE, or else the one you are in.",
        ),
    ] = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show pestline's version.")
    ] = False,
) -> None:
    """`run_command` has taken `workspace` already."""


def run_command() -> None:
    """Typer would take --workspace only before the command's name."""
    parser = argparse.ArgumentParser("pestline", add_help=False, allow_abbrev=False)
    parser.add_argument("--workspace")
    named, words = parser.parse_known_args()
    if named.workspace:
        from pipeline.workspace.paths import WORKSPACE_VARIABLE

        os.environ[WORKSPACE_VARIABLE] = named.workspace
    app(words)
