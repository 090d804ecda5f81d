"""The cohorts that come with adml."""
