"""How a model is fitted, with a file for each step. `steps.py` takes them in order."""
