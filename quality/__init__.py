"""The gate, the report and the curators' review."""
