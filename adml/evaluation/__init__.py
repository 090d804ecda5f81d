"""Metrics, tests, calibration and distances. Arrays in, numbers out."""
