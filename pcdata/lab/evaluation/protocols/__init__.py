"""Who is trained on, who is tested, and which pairs are compared: seeded lists of row numbers."""
