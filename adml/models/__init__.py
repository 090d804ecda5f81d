"""What every method is built on: the estimator, its target, steps, settings and state."""
