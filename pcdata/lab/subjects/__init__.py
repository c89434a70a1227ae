"""`subjects`: list the people of a dataset, and correct who is who."""
