"""The two things that no command of DVC's does. They are why `pyproject.toml` caps its version."""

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
