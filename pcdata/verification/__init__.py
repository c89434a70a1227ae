"""Checking a card against its own code, offline."""
