"""Runs, reuse of finished work and the registry. The only importer of mlflow."""
