"""Nested searches over settings."""
