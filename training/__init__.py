"""FPNT: fitting, evaluation, promotion, export and prediction."""
