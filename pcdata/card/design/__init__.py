"""What a card looks like, and how cards lie on a sheet."""
