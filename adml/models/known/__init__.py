"""An answer from whatever is known about a subject, and how sure it is."""
