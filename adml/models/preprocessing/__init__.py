"""From named raw columns to the matrix that methods learn on."""
