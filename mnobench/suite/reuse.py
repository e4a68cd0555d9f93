"""Lets all entries of one plan share slow look-ups, such as reading a card or hashing code.

Nothing is kept from one plan to the next, because files and classes may be edited in between.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from mnobench.isolation import isolated
from mnobench.registry import Entry

P = ParamSpec("P")
T = TypeVar("T")

_results: ContextVar[dict[object, Any] | None] = ContextVar("results", default=None)


@contextmanager
def planning() -> Iterator[None]:
    """Keep the results of `once_per_plan` functions until the end of this block."""
    token = _results.set({})
    try:
        yield
    finally:
        _results.reset(token)


def once_per_plan(function: Callable[P, T]) -> Callable[P, T]:
    """Cache a function by its arguments inside `planning`. Callers must not modify the result."""

    @wraps(function)
    def cached(*args: P.args, **keywords: P.kwargs) -> T:
        if (results := _results.get()) is None:
            return function(*args, **keywords)
        if (key := (function, args, *keywords.items())) not in results:
            results[key] = function(*args, **keywords)
        return results[key]

    return cached


@once_per_plan
def load(entry: Entry) -> Any:
    """Import a component's class, and undo what the import does to the state of the process."""
    with isolated():
        return entry.load()
