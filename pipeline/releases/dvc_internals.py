"""What no command of DVC's does. This is why `pyproject.toml` caps its version."""

from typing import Any


def record_outputs(repo: Any, stages: list[str]) -> None:
    """`dvc commit` would refuse, since these stages' inputs do not exist yet."""
    with repo.lock:
        for name in stages:
            stage = repo.stage.get_target(name)
            stage.deps, stage.outs = [], [out for out in stage.outs if out.use_cache]
            stage.save(run_cache=False)
            stage.commit()
            stage.dump(update_pipeline=False)


def forget_what_to_push(repo: Any) -> None:
    """DVC saves that list as it makes it, and would trust one that a kill has cut short."""
    repo.drop_data_index()


def file_system(settings: Any, **which: str) -> tuple[Any, str]:
    """That of the remote with this `name` or `url`, and the remote's path in it."""
    from dvc.fs import get_cloud_fs

    kind, options, path = get_cloud_fs(settings, **which)
    return kind(**options), path
