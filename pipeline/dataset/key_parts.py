"""The folder and the name in each of a column of keys."""

import pandas as pd


def folders_of(keys: pd.Series) -> pd.Series:
    """Each with its last slash."""
    return keys.str.replace(r"[^/]*$", "", regex=True)


def names_of(keys: pd.Series) -> pd.Series:
    return keys.str.replace(r"^.*/", "", regex=True)
