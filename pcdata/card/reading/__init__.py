"""Naming a card from its print, and judging its portrait."""
