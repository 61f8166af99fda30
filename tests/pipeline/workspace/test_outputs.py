import shutil

import pytest

from pipeline.errors import PestlineError
from pipeline.workspace.outputs import verify_output


@pytest.mark.parametrize("folder", ["store", "links", "gate", "current"])
def test_a_file_that_is_missing_from_an_output_is_named(trained, folder):
    path = min(getattr(trained.workspace, folder).iterdir())
    verify_output(trained.workspace, path.parent)
    path.unlink()
    with pytest.raises(PestlineError, match=f"{path.name} is missing: restore it with `dvc pull"):
        verify_output(trained.workspace, path.parent)


def test_an_output_is_verified_in_a_cache_that_was_moved(trained):
    workspace = trained.workspace
    workspace.dvc_cache.rename(moved := trained.root.with_name("cache"))
    trained.command("dvc", "cache", "dir", moved)
    verify_output(workspace, workspace.store)
    (workspace.store / "stray.tar").touch()
    with pytest.raises(PestlineError, match=r"stray\.tar is damaged"):
        verify_output(workspace, workspace.store)


def test_an_output_is_verified_without_any_cache(trained):
    workspace = trained.workspace
    shutil.rmtree(workspace.dvc_cache)
    verify_output(workspace, workspace.store)
    (workspace.store / "stray.tar").touch()
    with pytest.raises(PestlineError, match="not the recorded version"):
        verify_output(workspace, workspace.store)
