"""The Great Expectations gate: what it looks at, what it expects, and its checkpoint."""
