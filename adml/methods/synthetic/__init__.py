"""Synthetic subjects: a copula, a diffusion network for what it misses, and the uses of their samples."""
