"""How the error falls with the sample sizes, and where the next samples should go."""
