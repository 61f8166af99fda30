"""Fills the templates of this folder."""

import base64
import io
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from pipeline.formats.prose import in_a_row
from pipeline.photos.stored import StoredPhoto

_TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).parent),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {"count": "{:,.0f}".format, "percent": "{:.1%}".format, "in_a_row": in_a_row}


def render(template: str, **values: Any) -> bytes:
    return _TEMPLATES.get_template(template).render(values).encode()


def thumbnail(photo: StoredPhoto, side: int = 160) -> str:
    """A stored photo as a `data:` address."""
    image = photo.content(at_least=side)
    image.thumbnail((side, side))
    jpeg = io.BytesIO()
    image.save(jpeg, "JPEG", quality=75)
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg.getvalue()).decode()}"
