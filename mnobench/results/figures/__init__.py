"""Figures as Vega-Lite specifications, shared by the page and `report --figures`."""
