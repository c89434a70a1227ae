"""The steps of printing and capture, one to a file. `registry` puts them in order."""
