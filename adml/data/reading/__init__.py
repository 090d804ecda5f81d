"""From files to tables of raw cells."""
