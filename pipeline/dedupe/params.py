"""`dedupe` has no parameters: its limits are measured together, and are no use apart."""

SECTIONS = ()
