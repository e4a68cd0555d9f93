"""Runs: jobs, their cached stages, and the processes that they run in."""
