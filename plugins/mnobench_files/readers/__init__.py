"""Readers that turn each file format into named arrays."""
