"""Mesh files. Their libraries run in a child process, since some crash on a damaged file."""
