"""Time them with `pytest tests/benchmarks --benchmark-enable`. Otherwise each runs once."""

from mnobench.registry import Registry
from mnobench.testing import speed_tests

ENTRIES = Registry.installed().offered_by("mnobench")

test_speed = speed_tests(*(entry.name for entry in ENTRIES if entry.kind == "architecture"))
