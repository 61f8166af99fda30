"""The cache of a frozen backbone's features."""

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from pipeline.params import WorkersParams
from pipeline.progress import progress
from pipeline.workspace.paths import Workspace
from training.data.extraction import coarse_features
from training.data.feature_files import feature_keys, keep_features, read_features
from training.data.graphs import frozen_graphs
from training.model.backbone import Backbone


def cached_features(workspace: Workspace, backbone: Backbone, photos: pd.DataFrame) -> Tensor:
    """Coarse features in fp16. Only photos that this backbone has never seen are computed."""
    graphs = frozen_graphs(workspace, backbone)
    folder = graphs.folder
    folder.mkdir(parents=True, exist_ok=True)
    folder.touch()
    keys = feature_keys(photos)
    features = torch.empty(len(keys), *backbone.coarse_shape, dtype=torch.float16)
    found = np.zeros(len(keys), dtype=bool)
    for path in sorted(folder.glob("*.npz")):
        rows, values = read_features(path, keys)
        features.numpy()[rows], found[rows] = values, True

    missing = np.flatnonzero(~found)
    jobs = coarse_features(WorkersParams.load(workspace), graphs, photos.iloc[missing], photos)
    with progress("Extracting features", len(missing)) as advance:
        for values in jobs:
            rows, missing = np.split(missing, [len(values)])
            features.numpy()[rows] = values
            keep_features(workspace, folder.name, photos.iloc[rows], values)
            advance(len(rows))
    return features
