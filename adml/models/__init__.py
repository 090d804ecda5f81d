"""The estimators, and the catalog that names them."""
