"""Bounds on kernel machines."""
