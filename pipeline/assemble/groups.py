"""Groups: photos that must share a split, because they may show the same insect."""

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

_NAME_LENGTH = 16


def group_photos(ids: pd.Index, pairs: pd.DataFrame) -> pd.Series:
    """The group of each of the sorted `ids`, named after its first. `pairs` has `a` and `b`."""
    a, b = ids.get_indexer(pairs.a), ids.get_indexer(pairs.b)
    graph = coo_array((np.ones(len(a), bool), (a, b)), shape=(len(ids), len(ids)))
    _, components = connected_components(graph, directed=False)
    _, first = np.unique(components, return_index=True)
    return pd.Series(ids[first[components]].str[:_NAME_LENGTH], ids)
