"""The next batch is read, decoded and augmented while this one trains."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial

import numpy as np
import torch
from torch import Tensor

Batch = tuple[Tensor, Tensor]  # Inputs, and targets.
Maker = Callable[[np.ndarray], Batch]


def prefetched(make: Maker, steps: Sequence[np.ndarray], where: torch.device) -> Iterator[Batch]:
    if where.type == "cuda":
        make = partial(_beside_training, make, where)
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(make, steps[0])
        for rows in steps[1:]:
            ready, coming = coming.result(), thread.submit(make, rows)
            yield ready
        yield coming.result()


def _beside_training(make: Maker, where: torch.device, rows: np.ndarray) -> Batch:
    """On training's own stream, each small copy to the GPU would wait for a whole step."""
    stream = _stream(where)
    with torch.cuda.stream(stream):
        batch = make(rows)
    stream.synchronize()
    for values in batch:  # Or the next batch could get their memory while a step still reads it.
        values.record_stream(torch.cuda.default_stream(where))
    return batch


@cache
def _stream(where: torch.device) -> torch.cuda.Stream:
    """Only one, since torch keeps freed memory apart for each stream."""
    return torch.cuda.Stream(where, priority=-1)
