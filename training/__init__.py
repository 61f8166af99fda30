"""FPNT: training, evaluation, promotion, export and prediction. `docs/model.md` explains it."""
