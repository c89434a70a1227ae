"""From a dataset's sources to its samples and manifest."""
