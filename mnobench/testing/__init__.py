"""Conformance checks and speed tests for plugins. `docs/plugins.md` walks through them."""

from mnobench.testing.bench import ConformanceError
from mnobench.testing.discovery import assert_conforms, checks
from mnobench.testing.group import Check, Verdict
from mnobench.testing.speed import speed_tests

__all__ = ["Check", "ConformanceError", "Verdict", "assert_conforms", "checks", "speed_tests"]
