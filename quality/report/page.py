"""Writes the morning report."""

from pipeline.workspace import Workspace


def write_report(workspace: Workspace) -> None:
    pass
