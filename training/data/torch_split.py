"""A split of a release as a PyTorch data set, read straight from the shards."""

import io
from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd
from PIL import Image
from torch.utils.data import Dataset
from torchvision.transforms.functional import to_tensor

from pipeline.store.places import PhotoPlace


class TorchSplit(Dataset[tuple[Any, int]]):
    """With `classes` and `targets`, as in torchvision, and the manifest's rows as `photos`."""

    def __init__(
        self,
        photos: pd.DataFrame,
        places: Sequence[PhotoPlace],
        classes: list[str],
        transform: Callable[[Image.Image], Any] | None,
    ) -> None:
        self.photos, self.classes, self.transform = photos, classes, transform or to_tensor
        self.targets: list[int] = pd.Index(classes).get_indexer(photos.label).tolist()
        self._places = places

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, row: int) -> tuple[Any, int]:
        return self.transform(Image.open(io.BytesIO(self._places[row].read()))), self.targets[row]
