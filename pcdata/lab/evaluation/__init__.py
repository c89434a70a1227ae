"""Measuring matchers on a dataset."""
