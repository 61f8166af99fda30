"""The survey stage: the current finder and model, on what has arrived. It needs no torch."""
