"""Records, and everything that is read from them. Nothing here imports torch."""
