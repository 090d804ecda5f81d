"""adml from Python, under the names that `adml` exports. The command line is a thin layer on this."""
