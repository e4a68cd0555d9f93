"""Figures of records, drawn once as SVG for both the page and `report --figures`."""
