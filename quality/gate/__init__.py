"""The `validate` stage, a Great Expectations gate: what it looks at, and what it expects."""
