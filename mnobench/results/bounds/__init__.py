"""Reports on bounds: their verdicts, their terms, and how well they rank models."""
