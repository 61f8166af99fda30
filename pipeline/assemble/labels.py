"""One label for each kept photo, from its files, its copies and the curators."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from pipeline.dataset.taxonomy import Taxonomy, class_key, is_label, tidy


def class_names(
    labels: Iterable[str], taxonomy: Taxonomy, earlier: Iterable[str]
) -> dict[str, str]:
    """The class of each spelling that is a label.

    It is named as the taxonomy names it, or else as it was last released, or else as most of its
    photos spell it.
    """
    counts = Counter(labels)
    spellings = {class_key(name): name for name in earlier}
    for label in sorted(counts, key=lambda label: (-counts[label], label)):
        spellings.setdefault(class_key(label), tidy(label))
    return {
        label: taxonomy.taxon(spellings[class_key(label)]).name
        for label in counts
        if is_label(label)
    }


def pooled_labels(
    given: Iterable[tuple[str, Sequence[str]]], decided: Mapping[str, str], names: Mapping[str, str]
) -> dict[str, set[str]]:
    """The classes claimed for each kept photo. `given` pairs a kept photo with a file's labels."""
    pooled: dict[str, set[str]] = defaultdict(set)
    for photo, labels in given:
        claimed = (decided[photo],) if photo in decided else labels
        pooled[photo].update(names[label] for label in claimed if label in names)
    return pooled
