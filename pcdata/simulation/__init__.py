"""Simulated printing and capture. Arrays and values in and out."""
