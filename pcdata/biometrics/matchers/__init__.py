"""One matcher to a file. `registry` names them."""
