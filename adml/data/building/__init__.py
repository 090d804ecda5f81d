"""From raw tables to a cohort: every decision about what the cells mean."""
