"""The workspace as a git and DVC repository: creating it, releasing, and exporting."""
