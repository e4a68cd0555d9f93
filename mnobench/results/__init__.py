"""Stores records, and makes tables, figures and comparisons from them. It never imports torch.

`store` reads records, `boards` groups them into leaderboards, and `report` renders those through
the subpackages.
"""
