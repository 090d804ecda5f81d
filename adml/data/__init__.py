"""Cohorts: their description, readers, atlases and splits."""
