"""The network: a backbone, and FPNT's head on it."""
