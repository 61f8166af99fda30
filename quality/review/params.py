"""The review has no section in `params.yaml`."""

from pipeline.params import Section

SECTIONS: tuple[type[Section], ...] = ()
