"""A workspace on disk: its paths, its locks, and the outputs that carry over between nights."""
