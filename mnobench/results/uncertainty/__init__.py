"""Confidence intervals and tests, for the noise from the seeds and from the test samples."""
