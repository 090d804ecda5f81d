"""The sections that examine one model in depth."""
