"""Studies and search spaces. The only importer of optuna."""
