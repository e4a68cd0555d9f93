"""Turns the named arrays of files into numbered samples of alpha, u and y."""
