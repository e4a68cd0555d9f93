"""Divides numbered samples into splits, and works out what a certificate on them covers."""
