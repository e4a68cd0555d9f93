"""Finds the samples that belong together: copies, windows, replicates and the like."""
