"""Which rows are subjects: their labels, their visits, and who is scored."""
