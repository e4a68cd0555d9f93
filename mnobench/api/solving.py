"""Lets the harness stand between a generated family and its solver, to keep what that computes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Protocol

from torch import Tensor

from mnobench.api.data import Inputs

Solve = Callable[[list[int], slice], Tensor]
"""Solves for some operators of a batch, and some functions of each."""


class Keeper(Protocol):
    redrawn: int

    def solved(
        self, ids: Tensor, inputs: Inputs, solve: Solve, shape: tuple[int, int], *, failing: bool
    ) -> Tensor: ...


_keeping: ContextVar[tuple[object, Keeper | None]] = ContextVar("keeping", default=(None, None))


@contextmanager
def kept_by(keeper: Keeper | None, family: object) -> Iterator[None]:
    token = _keeping.set((family, keeper))
    try:
        yield
    finally:
        _keeping.reset(token)


def keeper_of(family: object) -> Keeper | None:
    owner, keeper = _keeping.get()
    return keeper if owner is family else None
