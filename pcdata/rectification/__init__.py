"""Finding a flat card in a photo, and looking at it head-on."""
