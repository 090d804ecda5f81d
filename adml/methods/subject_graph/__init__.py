"""Methods that classify a subject by its place among the training subjects."""
