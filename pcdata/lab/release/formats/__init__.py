"""One module to a format. `registry.py` names them."""
