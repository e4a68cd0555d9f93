"""Runs the cells of a plan: draw, fit, score and bound."""
