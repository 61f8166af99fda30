"""Dedupe on real IP102 photos, beside pHash, CleanVision and a threshold on an embedding."""

from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from pathlib import Path

import imagehash
import numpy as np
import pandas as pd
from PIL import Image

from benchmarks.figures import Figure
from testbed import rice

Pairs = Iterable[Sequence[str]]

_MEANINGS = {
    "linked": "Copy pairs linked",
    "removed": "Redundant photos removed",
    "wrongly dropped": "Photos wrongly dropped",
    "distinct lost": "Distinct photos lost",
    "groups ratio": "Groups, against true scenes",
    "leak": "Scored photos with a copy in train",
}
_PHASH_BITS = 10  # imagededup's default.
_COSINE = 0.94  # Where the embedding wrongly drops about as many as the target allows.


def run(data: Path, scratch: Path) -> list[Figure]:
    pairs, paths = rice.reference(data), rice.photos(data)
    ours = rice.score(rice.own_result(data, scratch), pairs)
    peers = {
        name: rice.score(_as_result(paths, find(paths)), pairs) for name, find in PEERS.items()
    }
    return [
        Figure(
            _MEANINGS[measure],
            f"{value:.2%}",
            ", ".join(f"{name} {scores[measure]:.2%}" for name, scores in peers.items()),
            f"≥ {rice.AT_LEAST[measure]:.0%}"
            if measure in rice.AT_LEAST
            else f"≤ {rice.AT_MOST[measure]:.1%}",
            rice.meets_target(measure, value),
        )
        for measure, value in ours.items()
    ]


def _as_result(paths: list[Path], pairs: Pairs) -> pd.DataFrame:
    """As a peer is used: keep one of each connected set, and split the rest at random."""
    kept = rice.connected((path.name for path in paths), pairs)
    splits = np.random.default_rng(0).choice(
        ["train", "val", "test"], len(kept), p=[0.75, 0.1, 0.15]
    )
    result = pd.DataFrame({"kept": kept, "group": kept, "split": splits})
    return result.assign(split=result.split.where(kept == kept.index))


def _named(paths: list[Path], close: np.ndarray) -> Pairs:
    return [(paths[a].name, paths[b].name) for a, b in np.argwhere(close)]


def _phash(paths: list[Path]) -> Pairs:
    hashes = np.array([int(str(imagehash.phash(Image.open(p))), 16) for p in paths], np.uint64)
    return _named(paths, np.bitwise_count(hashes[:, None] ^ hashes) <= _PHASH_BITS)


def _cleanvision(paths: list[Path]) -> Pairs:
    from cleanvision import Imagelab

    kinds = ["exact_duplicates", "near_duplicates"]
    lab = Imagelab(filepaths=list(map(str, paths)), verbose=False)
    lab.find_issues({kind: {} for kind in kinds}, verbose=False)
    sets = [found for kind in kinds for found in lab.info[kind]["sets"]]
    return [pair for found in sets for pair in pairwise(Path(path).name for path in found)]


def _embedding(paths: list[Path]) -> Pairs:
    import timm
    import torch

    from training.model.pretrained import create_network

    name = "vit_small_patch14_dinov2.lvd142m"
    model = create_network(name, pretrained=True, revision=None, img_size=224).eval()
    config = timm.data.resolve_model_data_config(model) | {"input_size": (3, 224, 224)}
    prepare = timm.data.create_transform(**config | {"crop_mode": "squash"})
    batches = (
        torch.stack([prepare(Image.open(path).convert("RGB")) for path in paths[at : at + 32]])
        for at in range(0, len(paths), 32)
    )
    with torch.inference_mode():
        vectors = torch.nn.functional.normalize(torch.cat([model(batch) for batch in batches]))
    return _named(paths, (vectors @ vectors.T).numpy() > _COSINE)


PEERS: dict[str, Callable[[list[Path]], Pairs]] = {
    "pHash": _phash,
    "CleanVision": _cleanvision,
    "DINOv2-S": _embedding,
}
