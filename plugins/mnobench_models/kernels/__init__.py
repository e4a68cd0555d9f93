"""Kernel machines."""

from mnobench import Component

COMPONENTS: list[Component] = []
