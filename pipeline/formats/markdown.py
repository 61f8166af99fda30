"""Users' text in the Markdown cards that we write."""

import re


def escaped(text: str) -> str:
    """Shows as it was typed, also in a table's cell."""
    return re.sub(r"[\\`*_\[\]<>|&~#$]", r"\\\g<0>", " ".join(text.split()))
