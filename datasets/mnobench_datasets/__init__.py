"""The shipped data set cards and suites."""

from importlib.resources import files
from importlib.resources.abc import Traversable

from mnobench import hookimpl


@hookimpl
def mnobench_catalogs() -> list[Traversable]:
    return [files(__name__)]
