"""Stored photos as tensors on the device that trains: by nvJPEG on a GPU, else by Pillow."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pipeline.photos.stored import StoredPhoto
from pipeline.progress import log


def decode(photos: Sequence[StoredPhoto], where: torch.device) -> list[Tensor]:
    """RGB × height × width bytes, without the padding."""
    if where.type == "cuda" and (decode_jpeg := _nvjpeg()):
        wholes = decode_jpeg([photo.jpeg for photo in photos], device=where)
        boxes = (photo.box for photo in photos)
        return [
            whole[:, top:bottom, left:right]
            for whole, (left, top, right, bottom) in zip(wholes, boxes, strict=True)
        ]
    with ThreadPoolExecutor() as threads:
        contents = threads.map(lambda photo: np.array(photo.content()), photos)
        return [torch.from_numpy(content).to(where).permute(2, 0, 1) for content in contents]


@cache
def _nvjpeg() -> Callable[..., Any] | None:
    """Imported late, since torchcodec loads only beside a torch for its own version of CUDA."""
    try:
        from torchcodec.decoders import decode_jpeg
    except (ImportError, OSError, RuntimeError) as error:
        log.warning(
            "Photos are decoded on the CPU, which is slower, as torchcodec does not load (%s): "
            "install it from the same index as torch.",
            error,
        )
        return None
    return decode_jpeg
