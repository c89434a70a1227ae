"""Releases: the samples that may be shared, under pseudonyms, in formats that others load."""
