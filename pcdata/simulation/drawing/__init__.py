"""The parts of a drawn portrait."""
