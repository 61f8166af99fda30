"""Two operations on columns of ids, in which pandas 3.0 is slow or fails."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc


def among(ids: pd.Series | pd.Index, others: pd.Series | pd.Index) -> np.ndarray:
    """`ids.isin(others)`, without a loop in Python over years of `others`."""
    own, known = (pa.array(one, pa.large_string(), from_pandas=True) for one in (ids, others))
    return np.asarray(pc.is_in(own, known))


def looked_up(rows: pd.DataFrame, table: pd.DataFrame, by: str) -> pd.DataFrame:
    """`rows.join(table, on=by)`, also if both are empty."""
    return rows.assign(**table.reindex(rows[by]).set_axis(rows.index))
