"""Turns a YAML suite into a validated plan of cells."""
