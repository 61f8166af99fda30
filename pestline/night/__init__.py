"""A night: its steps in order, the process that runs its stages, and a local Airflow."""
