"""`pestline audit`: the first three stages on any folder, without a workspace."""
