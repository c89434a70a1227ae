"""Simulation on folders and datasets: `simulate`, `calibrate`, and the recipe's photos."""
