"""The commands. Each imports what it needs when it runs, so that `--help` is quick."""

import typer

from pestline.commands import curate, model, photos, releases, running, survey

app = typer.Typer(
    help="Turns a bucket of insect photos into a clean, versioned data set and a retrained "
    "classifier. New here? Try `pestline demo`.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for commands in (running, survey, releases, photos, curate, model):
    app.add_typer(commands.app)
