"""The `dedupe` stage: verified pairs of copies and relatives."""
