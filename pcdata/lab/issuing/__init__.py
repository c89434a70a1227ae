"""From a folder of faces to a dataset's cards and print files."""
