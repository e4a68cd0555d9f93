"""The mathematics of the bounds, as functions of plain numbers."""
