"""Everything that opens a dataset's folder. `opening.open_dataset` is the way in."""
