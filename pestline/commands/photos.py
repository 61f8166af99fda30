"""Commands that look into photos: a whole folder, or one file."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def audit(
    folder: Annotated[
        Path, typer.Argument(help="Label folders, split/label folders, or an IP102 download.")
    ],
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="Where audit.csv and audit.html go.")
    ] = Path("pestline-audit"),
) -> None:
    """Find copies, label conflicts and leaks in a folder. Needs no workspace."""
    from quality.audit.run import audit

    typer.echo("\n".join(audit(folder, out)))


@app.command()
def explain(
    key: Annotated[str, typer.Argument(help="A file's key, its name, or its id.")],
) -> None:
    """Say what became of a file and why. For a copy, save it beside the kept photo."""
    from pipeline.workspace.paths import Workspace
    from quality.explain import explain

    typer.echo("\n".join(explain(Workspace.find(), key)))
