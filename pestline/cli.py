"""The `pestline` command."""

import atexit
import gc
import logging
import sys

import typer

from pestline.commands import curate, model, photos, releases, running
from pipeline.errors import explained
from pipeline.progress import log

app = typer.Typer(
    help="Turns a bucket of insect photos into a clean, versioned data set and a retrained "
    "classifier. New here? Try `pestline demo`.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for commands in (running, releases, photos, curate, model):
    app.add_typer(commands.app)


def main() -> None:
    # Collecting garbage while large libraries load, and again at exit, is a fifth of a short run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        app()
    except Exception as error:
        if (failure := explained(error)) is None:
            raise
        print(f"Error: {failure}", file=sys.stderr)
        sys.exit(failure.exit_code)
