"""Frozen types, ids, units and errors."""
