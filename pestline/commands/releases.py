"""Listing, comparing and exporting releases."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()


class Format(StrEnum):
    FOLDERS = "folders"
    COCO = "coco"
    CAMTRAP_DP = "camtrap-dp"
    ONNX = "onnx"


@app.command()
def log() -> None:
    """List the releases, newest first."""
    from pipeline.releases.history import all_releases
    from pipeline.workspace.paths import Workspace

    found = all_releases(Workspace.find())
    for release in sorted(found, key=lambda release: release.made)[::-1]:
        made = f"{release.made.astimezone():%Y-%m-%d %H:%M}"
        gone = f" ({release.gone})" if release.gone else ""
        typer.echo(f"{release.tag:10} {made}  {release.summary}{gone}")
    if not found:
        typer.echo("No releases yet: `pestline run` makes the first.")


@app.command()
def diff(
    first: Annotated[str, typer.Argument(metavar="V1")],
    second: Annotated[str, typer.Argument(metavar="V2")],
) -> None:
    """Show the photos added, removed and relabelled between two releases, and the scores."""
    from pipeline.releases.changes import class_changes, data_of, frame_changes, model_of
    from pipeline.workspace.paths import Workspace

    workspace = Workspace.find()
    (old_name, old), (new_name, new) = data_of(workspace, first), data_of(workspace, second)
    changes = class_changes(old, new)
    added, removed, relabelled = changes[["added", "removed", "relabelled to"]].sum()
    typer.echo(
        f"{old_name} to {new_name}: {added:,} added, {removed:,} removed, {relabelled:,} relabelled"
    )
    if any(frames := frame_changes(old, new)):
        typer.echo("Boxed frames: {:,} added, {:,} removed, {:,} with other boxes".format(*frames))
    if len(changes):
        typer.echo(f"\n{changes.rename_axis(None).to_string()}")
    before, after = model_of(workspace, first), model_of(workspace, second)
    if before and after:
        typer.echo(f"\n{before.tag} to {after.tag}, each on its own test photos:")
        for name in sorted(before.metrics.keys() & after.metrics.keys()):
            was, now = before.metrics[name], after.metrics[name]
            typer.echo(f"  {name:16} {was:8.3f} -> {now:8.3f}  ({now - was:+.3f})")


@app.command()
def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR")],
    version: Annotated[
        str | None, typer.Option(metavar="V", help="Such as data-v1. By default, the newest.")
    ] = None,
    format_: Annotated[
        Format,
        typer.Option(
            "--format", help="Photos in class folders, boxed frames, the survey, or the model."
        ),
    ] = Format.FOLDERS,
    official_splits: Annotated[
        bool, typer.Option("--official-splits", help="The sources' own splits, copies and all.")
    ] = False,
) -> None:
    """Write a release as DIR/<split>/<label>/<id>.jpg with a data card, or in another format."""
    from pipeline.releases.changes import data_of
    from pipeline.releases.export.camtrap_dp import export_camtrap_dp
    from pipeline.releases.export.coco import export_coco
    from pipeline.releases.export.folders import export_folders
    from pipeline.workspace.paths import Workspace

    if official_splits and format_ != Format.FOLDERS:
        raise typer.BadParameter("--official-splits is for --format folders")
    workspace = Workspace.find()
    if format_ == Format.ONNX:
        from training.registry.device import export_for_a_device

        typer.echo(export_for_a_device(workspace, version, folder))
        return
    if format_ == Format.CAMTRAP_DP:
        if version:
            raise typer.BadParameter("--format camtrap-dp writes today's survey, of no --version")
        typer.echo("\n".join(export_camtrap_dp(workspace, folder)))
        return
    name, manifest = data_of(workspace, version)
    if format_ == Format.COCO:
        written = f"{export_coco(workspace, manifest, name, folder):,} frames"
    else:
        written = f"{export_folders(workspace, manifest, name, folder, official_splits):,} photos"
    typer.echo(f"Wrote {written} of {name} to {folder}.")
