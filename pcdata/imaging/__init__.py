"""Decoding, encoding and geometry. Pixels are upright sRGB, in RGB order."""
