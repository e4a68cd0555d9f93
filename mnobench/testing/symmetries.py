"""Checks the symmetries that a family declares against its solver."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from torch import Tensor

from mnobench.api import GeneratedFamily, NotApplicable, Problem, Series, Space, Streams
from mnobench.api.generation import sampled
from mnobench.api.moves import Move, Moves
from mnobench.testing.group import require

_TOLERANCE = 2e-3  # a solver's own grid need not move with the solution


def check_symmetries(family: GeneratedFamily, problem: Problem) -> None:
    """Solves for a few samples, and again for each of their moved copies."""
    v, moves = problem.v, Moves(problem)
    if v.points is None or v.most:
        raise NotApplicable("its symmetries can be checked only on fixed nodes")
    streams = Streams.seeded("symmetries").spawn(np.arange(4))
    alpha, u = sampled(family, problem, streams, streams.spawn(np.arange(1)), ood=False)
    y = family.solve(alpha, u, x := v.points[None, None])
    for description, (move, _) in moves.generators.items():
        operators = _moved(move, alpha, problem.alpha, moves.kinds["alpha"])
        found = family.solve(operators, _moved(move, u, problem.u, moves.kinds["u"]), x)
        error = ((found - move.field(y, v, moves.kinds["y"])).norm() / y.norm()).item()
        require(error <= _TOLERANCE, f"after {description}, its solution is off by {error:.1%}")


def _moved(move: Move, sampled: Any, space: Space, kinds: Sequence[str]) -> Any:
    """What a sampler returned, moved, in a form that the family's solver takes."""
    if isinstance(sampled, Tensor):
        return move.field(sampled, space, kinds)
    if isinstance(sampled, Series):
        matrix, offset = move.affine(space)
        frequencies = sampled.frequencies @ matrix.T
        return replace(
            sampled,
            coefficients=move.channels(sampled.coefficients[..., None], kinds)[..., 0],
            frequencies=frequencies,
            phases=sampled.phases + frequencies @ offset,
        )
    return _Moved(move, sampled, space, kinds)


class _Moved:
    """Any other function. A solver that does more than call it cannot be checked."""

    def __init__(self, move: Move, function: Any, space: Space, kinds: Sequence[str]) -> None:
        self._parts = move, function, space, kinds

    def __call__(self, points: Tensor) -> Tensor:
        move, function, space, kinds = self._parts
        return move.channels(function(move.inverse.points(points, space)), kinds)

    def __getattr__(self, name: str) -> Any:
        raise NotApplicable(f"its solver reads `{name}` of a sample, which cannot be moved")
