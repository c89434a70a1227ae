"""The Graphic Code: a signed message in a halftoned picture."""
