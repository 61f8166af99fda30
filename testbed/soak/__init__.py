"""Simulated nights of bad uploads, upkeep and SIGKILLs, beside a workspace left in peace."""
