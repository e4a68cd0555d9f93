"""The base class `Reader`."""

from abc import ABC

from mnobench.api.settings import Settings


class Reader(Settings, ABC):
    """Turns files of some endings into named arrays."""
