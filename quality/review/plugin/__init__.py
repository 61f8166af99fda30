"""The FiftyOne plugin. FiftyOne runs this file afresh for every request, so it only registers."""

from typing import Any

from quality.review.panel import ReviewPanel


def register(plugin: Any) -> None:
    plugin.register(ReviewPanel)
