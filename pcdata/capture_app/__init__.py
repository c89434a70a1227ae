"""The page that a phone opens to capture or verify cards, and its server."""
