"""The network that finds insects in frames, and its stages. `docs/frames.md` explains it."""
