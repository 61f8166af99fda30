"""The workspace as a git and DVC repository: creating, locking, releasing and exporting."""
