"""Numbers and names in sentences."""

from collections import Counter
from collections.abc import Iterable, Sequence


def count_of(count: int, noun: str) -> str:
    """Such as "1 frame" or "1,200 boxes"."""
    ending = "" if count == 1 else "es" if noun.endswith(("s", "x")) else "s"
    return f"{count:,} {noun}{ending}"


def in_a_row(names: Sequence[str]) -> str:
    """Such as "a, b and c"."""
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def and_more(named: Sequence[str], total: int) -> list[str]:
    """Those that are named, and then such as "and 3 more"."""
    more = total - len(named)
    return [*named, f"and {more:,} more"] if more else list(named)


def label_counts(labels: Iterable[str | None]) -> str:
    """Of boxes, the commonest first: such as "5 aphid, 2 not identified"."""
    counts = Counter(label or "not identified" for label in labels)
    return ", ".join(f"{count:,} {label}" for label, count in counts.most_common())


def shown(name: object) -> str:
    """For a terminal, on which a name's control characters would act."""
    return str(name) if str(name).isprintable() else ascii(str(name))
