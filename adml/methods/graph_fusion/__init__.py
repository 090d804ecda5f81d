"""The first paper: a diffusion model, Graph Transformers pretrained on its samples, and a head."""
