"""How good a model is: its answers, its scores, and what they are compared with."""
