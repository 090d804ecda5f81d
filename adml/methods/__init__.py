"""The catalog, and the methods in it."""
