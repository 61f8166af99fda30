"""The command line, the demo, the HTTP service and `open`: wiring, with no rules of its own."""

from os import PathLike
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pestline.opened import OpenRelease


def open(folder: str | PathLike[str], version: str | int | None = None) -> OpenRelease:
    """A release of the workspace in `folder`, such as "data-v3". By default, the newest."""
    from pestline.opened import OpenRelease

    return OpenRelease(folder, version)
