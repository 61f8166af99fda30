"""Pretrained weights, always at a fixed revision, so that a change on the hub changes no model."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import timm
from huggingface_hub import constants, hf_hub_download
from timm.models import PretrainedCfg

from pipeline.errors import PassingError, PestlineError

_WEIGHTS = "model.safetensors"
_LONGEST_WAIT_SECONDS = 3600
_PINNED = {
    "timm/resnet18.tv_in1k": "bbd144b3e5565108aad885f145491d11bc6ce807",
    "timm/vit_base_patch14_dinov2.lvd142m": "4685c99dabffe5affac90bd99dbffd25801ae58d",
    "timm/vit_small_patch14_dinov2.lvd142m": "4610ca143709d58a633b6397a74412c2c3842454",
}


def first_revision(name: str) -> str | None:
    """The one that we have pinned, or else the hub's newest. None if the weights are elsewhere."""
    if not (repository := _repository(name)):
        return None
    if repository in _PINNED:
        return _PINNED[repository]
    with _fetching(name):
        return Path(hf_hub_download(repository, _WEIGHTS)).parent.name


def create_network(name: str, pretrained: bool, revision: str | None, **options: Any) -> Any:
    """The hub is not asked for a revision that is in its cache."""
    if pretrained and (repository := _repository(name)):
        with _fetching(name):
            file = hf_hub_download(
                repository, _WEIGHTS, revision=revision or _PINNED.get(repository)
            )
        options["pretrained_cfg_overlay"] = {"file": file, "custom_load": False}
    return timm.create_model(name, pretrained=pretrained, **options)


def pretrained_config(name: str) -> PretrainedCfg:
    try:
        config = timm.models.get_pretrained_cfg(name, allow_unregistered=False)
    except RuntimeError:
        raise PestlineError(
            f"params.yaml: `train.backbone` cannot be {name!r}: name one of `timm.list_models()`."
        ) from None
    assert config is not None
    return config


def _repository(name: str) -> str | None:
    return pretrained_config(name).hf_hub_id


@contextmanager
def _fetching(name: str) -> Iterator[None]:
    # Users of a mirror set this to decades, which overflows as httpcore2 connects. The variable
    # outranks the download's own argument.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _LONGEST_WAIT_SECONDS)
    try:
        yield
    except Exception as error:  # noqa: BLE001 - the download raises its HTTP library's own types
        raise PassingError(
            f"The pretrained weights of {name} cannot be fetched ({first_line(error)}): give this "
            "machine access to huggingface.co, or copy a cache that holds them to $HF_HOME."
        ) from None


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".")
