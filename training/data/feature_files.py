"""The files of the feature cache, one for each job that extracted some. It needs no torch."""

import hashlib
import io
import shutil
import time
import zipfile
from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd

from pipeline.workspace.paths import Workspace

_KEPT_SECONDS = 30 * 24 * 3600


def keep_features(
    workspace: Workspace, fingerprint: str, photos: pd.DataFrame, features: np.ndarray
) -> None:
    _write(workspace, workspace.features / fingerprint, feature_keys(photos), features)


def erase_features(workspace: Workspace, photos: Collection[str]) -> None:
    for path in list(workspace.features.glob("*/*.npz")):
        keys = _keys_in(path)
        staying = keys[~keys.str[:64].isin(photos)]
        if len(staying) < len(keys):
            if len(staying):
                _write(workspace, path.parent, staying, read_features(path, staying)[1])
            path.unlink(missing_ok=True)


def forget_features(workspace: Workspace) -> None:
    """Deletes the features of backbones that have not been used for a month."""
    for folder in workspace.features.glob("*"):
        if time.time() - folder.stat().st_mtime > _KEPT_SECONDS:
            shutil.rmtree(folder)


def feature_keys(photos: pd.DataFrame) -> pd.Index:
    return pd.Index(photos.id + "-" + photos.checksum.astype("int64").astype(str))


def read_features(path: Path, keys: pd.Index) -> tuple[np.ndarray, np.ndarray | float]:
    """The positions in `keys` that a file has features for, and those features."""
    rows = keys.get_indexer(_keys_in(path))
    if (wanted := rows >= 0).any() and (features := _array(path, "features")) is not None:
        return rows[wanted], features[wanted]
    return np.empty(0, dtype=int), 0.0


def _keys_in(path: Path) -> pd.Index:
    keys = _array(path, "keys")
    return pd.Index([] if keys is None else keys.astype(str), dtype="str")


def _array(path: Path, name: str) -> np.ndarray | None:
    try:
        with np.load(path) as file:
            return np.asarray(file[name])
    except zipfile.BadZipFile, EOFError, KeyError, ValueError:
        path.unlink()  # Damaged. Its photos are computed again.
        return None


def _write(
    workspace: Workspace, folder: Path, keys: pd.Index, features: np.ndarray | float
) -> None:
    names = np.array(keys.tolist(), dtype=bytes)
    np.savez(buffer := io.BytesIO(), keys=names, features=features)
    name = hashlib.sha256(names.tobytes()).hexdigest()[:16]
    workspace.write(folder / f"{name}.npz", buffer.getvalue())
