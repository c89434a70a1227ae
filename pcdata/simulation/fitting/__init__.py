"""Fitting a rig to real captures and their originals."""
