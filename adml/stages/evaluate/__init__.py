"""The report on stored models, and the validation of one on an outside cohort."""
