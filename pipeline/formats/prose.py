"""Numbers in sentences."""


def count_of(count: int, noun: str) -> str:
    """Such as "1 frame" or "1,200 boxes"."""
    ending = "" if count == 1 else "es" if noun.endswith(("s", "x")) else "s"
    return f"{count:,} {noun}{ending}"
