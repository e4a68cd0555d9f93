"""Stores records, and makes tables, figures and comparisons from them. It never imports torch."""
