"""The base class `Optimizer`."""

from abc import ABC

from mnobench.api.settings import Settings


class Optimizer(Settings, ABC):
    """Builds the torch optimizer of a fit."""
