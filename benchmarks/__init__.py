"""Each benchmark measures pestline beside its peer, in one run."""
