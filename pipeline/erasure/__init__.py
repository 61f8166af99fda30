"""Erasing photos from a workspace and from all its releases. `docs/erasing.md` says what is left.

`choosing` makes a `ErasurePlan`, and `erase` carries it out.
"""
