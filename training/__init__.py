"""FPNT: training, evaluation, promotion, export and prediction. `docs/model.md` explains it."""

import os

# torch's threads spin while they wait for each other, which on a busy machine makes a step twenty
# times slower. OpenMP reads this when torch is first imported.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")


# Without a C compiler, a compiled network then runs as a plain one.
os.environ.setdefault("TORCHDYNAMO_SUPPRESS_ERRORS", "1")
