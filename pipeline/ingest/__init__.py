"""The `ingest` stage: new and changed files, from the sources into the store."""
