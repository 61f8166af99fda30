"""Keeping a workspace for years: restoring it, pruning it, and erasing photos from it."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def restore(
    remote: Annotated[str, typer.Argument(metavar="REMOTE", help="Such as s3://bucket/dvc.")],
    folder: Annotated[Path, typer.Argument(metavar="DIR")],
) -> None:
    """Bring a whole workspace back from its DVC remote, with its releases and decisions."""
    from pipeline.formats.prose import count_of
    from pipeline.releases.history import all_releases
    from pipeline.releases.restore import restore
    from pipeline.sources.params import Sources

    workspace = restore(remote, folder)
    releases = count_of(len(all_releases(workspace)), "release")
    typer.echo(f"Restored the workspace in {workspace.root}, with {releases}.")
    for name, source in Sources.load(workspace).named.items():
        if "://" not in source.uri and not (workspace.root / source.uri).exists():
            typer.echo(
                f"The source `{name}` was the folder {source.uri}, which is not here: put it "
                "back, or change it in params.yaml. Its photos stay in the data set either way."
            )
    typer.echo("Run the nights here from now on, and nowhere else.")


@app.command()
def prune(
    keep: Annotated[
        int, typer.Option(min=1, metavar="N", help="The newest models, and finders, that stay.")
    ] = 10,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False,
    lost: Annotated[
        bool, typer.Option("--lost", help="Only note which releases are lost, and stop warning.")
    ] = False,
) -> None:
    """Delete old models and finders from DVC's cache and remote. Every data set stays."""
    from pipeline.formats.prose import count_of
    from pipeline.releases.lines import LINES
    from pipeline.releases.prune import Pruning, note_losses
    from pipeline.releases.release import check_may_rewrite
    from pipeline.workspace.lock import hold
    from pipeline.workspace.paths import Workspace
    from training.registry.rollback import Rollback

    if lost and dry_run:
        raise typer.BadParameter("give --lost or --dry-run, not both")
    workspace = Workspace.find()
    with hold(workspace):
        check_may_rewrite(workspace)
        if lost:
            tags = ", ".join(release.tag for release in note_losses(workspace))
            typer.echo(f"Noted as lost: {tags}." if tags else "No release is lost.")
            return
        held = [Rollback.load(workspace, line).release for line in LINES]
        pruning = Pruning(workspace, keep, held)
        what = f"{count_of(len(pruning.models), 'release')}, {pruning.size / 1e6:,.1f} MB"
        if not dry_run:
            pruning.carry_out()
    typer.echo(f"{'Would prune' if dry_run else 'Pruned'} {what}.")
    for release in pruning.models:
        typer.echo(f"  {release.tag:10} {release.summary}")


@app.command()
def erase(
    keys: Annotated[
        list[str] | None,
        typer.Argument(metavar="[KEY]...", help="Whole keys of files or archives."),
    ] = None,
    prefix: Annotated[str | None, typer.Option(metavar="P", help="Keys that start so.")] = None,
    device: Annotated[str | None, typer.Option(metavar="D", help="This device's files.")] = None,
    source: Annotated[str | None, typer.Option(metavar="S", help="This source's files.")] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
) -> None:
    """Erase files for good, from every release too. They must fit all that you give.

    It shows what would go, and asks. With nothing given, it finishes one that was stopped.
    """
    from pestline.erasing import run_erasure
    from pipeline.erasure.choosing import ErasureRequest
    from pipeline.workspace.paths import Workspace

    def confirm(preview: str) -> None:
        typer.echo(f"{preview}\n")
        if not yes:
            typer.confirm("This cannot be undone. Erase them?", abort=True)

    workspace, request = Workspace.find(), ErasureRequest(tuple(keys or ()), prefix, device, source)
    if "" in (prefix, device, source):
        raise typer.BadParameter("--prefix, --device and --source cannot be empty")
    if not (any(request) or workspace.erasure.exists()):
        raise typer.BadParameter("give keys, --prefix, --device or --source")
    if run_erasure(workspace, request if any(request) else None, confirm):
        typer.echo("Erased. The next night trains without them.")
    else:
        typer.echo("They have been erased already.")
