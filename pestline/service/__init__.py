"""`pestline serve`: the current model over HTTP."""
