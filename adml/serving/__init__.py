"""Stored models that answer requests."""
