"""Drawing, checking and exporting the samples of a card. Nothing here depends on models."""
