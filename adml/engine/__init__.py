"""Plans, jobs and their results: how models are fitted in every fold, and each step only once."""
