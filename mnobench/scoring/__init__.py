"""Metrics and bounds for any model, whether mnobench trained it or a user brought it."""
