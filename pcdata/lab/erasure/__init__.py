"""Finding and erasing what a dataset holds of a person."""
