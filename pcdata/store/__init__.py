"""A dataset's folder: its files, journal and index."""
