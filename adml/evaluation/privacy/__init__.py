"""How much a model gives away about the people that it was fitted on."""
