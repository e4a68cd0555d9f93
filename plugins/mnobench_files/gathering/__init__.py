"""Gathers the files that a card names into runs, each with its frames and its parameters."""
