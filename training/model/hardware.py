"""Where networks run, and in what precision."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from pipeline.errors import PestlineError


def device() -> torch.device:
    """This process's GPU, if there is one. `torchrun` gives each process its own."""
    if torch.cuda.is_available():
        return torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
    return torch.device("cpu")


def fast_precision(where: torch.device) -> torch.autocast:
    """bf16 where the hardware has it. Emulated, it is several times slower than fp32."""
    if where.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu.get_capabilities().get("avx512_bf16", False)
    return torch.autocast(where.type, torch.bfloat16, enabled=native)


@contextmanager
def fitting_the_gpu() -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError:
        raise PestlineError(
            "The GPU's memory ran out: lower `train.batch_size` or `train.size` in params.yaml, "
            "or stop the other programs that use it."
        ) from None
