"""Runs a plan: its jobs, their cached stages, and the processes that they run in."""
