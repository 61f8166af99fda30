"""One label for each kept photo, from its files, its copies and the curators."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

import pandas as pd

from pipeline.dataset.taxonomy import Taxonomy, class_key, tidy


def class_names(
    labels: Iterable[str], taxonomy: Taxonomy, earlier: Iterable[str]
) -> dict[str, str]:
    """The class of each spelling.

    It is named as the taxonomy names it, or else as it was last released, or else as most of its
    photos spell it.
    """
    counts = Counter(labels)
    spellings = {class_key(name): name for name in earlier}
    for label in sorted(counts, key=lambda label: (-counts[label], label)):
        spellings.setdefault(class_key(label), tidy(label))
    return {
        label: (taxonomy.listed(label) or taxonomy.taxon(spellings[class_key(label)])).name
        for label in counts
    }


def pooled_labels(
    files: pd.DataFrame, decided: Mapping[str, str], names: Mapping[str, str]
) -> dict[str, set[str]]:
    """The classes claimed for each kept photo. `files` has `kept`, `labels` and `is_present`.

    A file that has left its source speaks only if none that is there has a label: it was moved to
    another folder, or its source was renamed, and what it was called before is out of date.
    """
    present: dict[str, set[str]] = defaultdict(set)
    gone: dict[str, set[str]] = defaultdict(set)
    for photo, labels, is_present in zip(
        files.kept.tolist(), files.labels, files.is_present.tolist(), strict=True
    ):
        if labels:
            (present if is_present else gone)[photo].update(names[label] for label in labels)
    return gone | present | {photo: {names[label]} for photo, label in decided.items()}
