"""What people read in MLflow: a run for each result, and a registered version with its card."""
