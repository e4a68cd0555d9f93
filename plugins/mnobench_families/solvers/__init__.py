"""Batched numerical methods that the families share. Arrays start with the axes [A, U]."""
