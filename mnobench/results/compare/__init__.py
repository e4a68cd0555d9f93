"""The CI gate: pairing the cells of two runs, and judging each change."""
