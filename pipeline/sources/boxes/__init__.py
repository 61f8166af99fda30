"""Annotation files, and where in its frame each of their boxes lies."""
