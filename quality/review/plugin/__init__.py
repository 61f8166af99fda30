"""The FiftyOne plugin. FiftyOne loads this file under a name of its own, so it only registers."""

from typing import Any

from quality.review.panel import ReviewPanel


def register(plugin: Any) -> None:
    plugin.register(ReviewPanel)
