"""Metrics and bounds of whatever predicts, however it was made."""
