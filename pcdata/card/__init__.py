"""A card, as arrays and values: its design, its codes, and reading it from a photo."""
