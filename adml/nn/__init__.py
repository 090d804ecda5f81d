"""Torch modules and samplers. Tensors only, no I/O."""
