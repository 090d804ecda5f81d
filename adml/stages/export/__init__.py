"""A model as a folder that predicts and serves elsewhere, with no store."""
