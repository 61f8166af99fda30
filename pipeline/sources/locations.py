"""Which kind of place a URI names."""

from pathlib import Path

from pipeline.errors import PestlineError
from pipeline.sources.entries import Location
from pipeline.sources.folder import Folder


def locate(uri: str, root: Path) -> Location:
    """A folder's path may be relative to `root`."""
    if uri.startswith("s3://"):
        from pipeline.sources.s3 import Bucket

        return Bucket.at(uri)
    if "://" in uri:
        raise PestlineError(f"{uri} is neither s3://bucket/prefix nor a folder: correct it.")
    return Folder(root / Path(uri).expanduser())
