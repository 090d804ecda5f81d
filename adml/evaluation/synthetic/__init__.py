"""How synthetic subjects compare with real ones."""
