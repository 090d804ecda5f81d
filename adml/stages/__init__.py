"""One module per entry point, and the machinery they share."""
