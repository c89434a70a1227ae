"""The verbs that tie the other packages together."""
