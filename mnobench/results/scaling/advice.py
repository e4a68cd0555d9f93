"""Divides a budget between operators, inputs and points, according to a fitted law."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mnobench.errors import NotApplicable
from mnobench.results.scaling.law import SIZES, Design, Estimate, Law, swept

MAX_EXTRAPOLATION = 4
"""Advice may exceed the largest swept value of a size by at most this factor."""
MAX_UNCERTAINTY = 3.0
"""Advice is declined if its squared error is uncertain by more than this factor."""
_GRID = 256  # values of n_u and of n_x that are tried
Sizes = tuple[int, int, int]


@dataclass(frozen=True, kw_only=True)
class Costs:
    """The cost of one more operator, input function and query point, in a common unit."""

    operator: float
    input: float
    point: float

    def of(self, sizes: Sizes) -> float:
        n_alpha, n_u, n_x = sizes
        return n_alpha * (self.operator + n_u * (self.input + n_x * self.point))


@dataclass(frozen=True, kw_only=True)
class Plan:
    name: str
    design: Design
    cost: float
    error: Estimate


@dataclass(frozen=True, kw_only=True)
class Advice:
    budget: float
    best: Plan
    others: list[Plan]
    """Simpler ways to spend the budget, if they lie within the range of the law."""
    capped: list[str]
    """The sizes that are limited by the range of the law rather than by the budget."""


def advise(
    law: Law, costs: Costs, *, noise: float, budget: float | None = None, have: Sizes | None = None
) -> Advice:
    """Find the design with the least error within the budget, or raise `NotApplicable`.

    The budget is the cost of the whole data set, and no size falls below `have`. By default the
    budget is twice the cost of `have`, or else of the most expensive design in the sweep.
    """
    if law.unreliable:
        raise NotApplicable(law.unreliable)
    low, high = _ranges(law, noise, have)
    if budget is None:
        budget = 2 * max(map(costs.of, [have] if have else [d[:3] for d in law.designs]))
    if costs.of(low) > budget:
        raise NotApplicable(
            f"the budget is {budget:.6g}, but {_shown(low)} costs {costs.of(low):.6g}, and nothing "
            f"smaller {'keeps what you have' if have else 'was swept'}"
        )

    def plan(name: str, sizes: Sizes) -> Plan:
        design = Design(*sizes, noise)
        return Plan(name=name, design=design, cost=costs.of(sizes), error=law.predict(design))

    best = plan("advice", _best(law, costs, noise, budget, low, high))
    if (factor := (best.error.high / best.error.value) ** law.power) > MAX_UNCERTAINTY:
        raise NotApplicable(
            f"the error at {_shown(best.design[:3])} is uncertain by a factor of {factor:.3g}, "
            f"and {MAX_UNCERTAINTY:g} is allowed"
        )
    varied = [axis for axis, size in enumerate(SIZES) if size in swept(law.designs)]
    rivals = dict(_even_splits(costs, budget)) if have is None else {"what you have": low}
    for axis in varied if have else ():
        upper = _with(low, axis, high[axis])
        rivals[f"only {SIZES[axis]}"] = _best(law, costs, noise, budget, low, upper)
    others = [
        plan(name, sizes)
        for name, sizes in rivals.items()
        if all(a <= size <= b for a, size, b in zip(low, sizes, high, strict=True))
    ]
    capped = [SIZES[axis] for axis in varied if best.design[axis] == high[axis]]
    return Advice(budget=budget, best=best, others=others, capped=capped)


def _ranges(law: Law, noise: float, have: Sizes | None) -> tuple[Sizes, Sizes]:
    """The least and the greatest sizes for which the law may be used."""
    levels = [design.noise for design in law.designs]
    if not min(levels) <= noise <= max(levels):
        raise NotApplicable(
            f"noise {noise:g} is outside the sweep, which has {min(levels):g} to {max(levels):g}"
        )
    low, high = [], []
    for axis, size in enumerate(SIZES):
        values = [getattr(design, size) for design in law.designs]
        # Shared points are nodes of a grid, which may not have any more of them.
        fixed = len(set(values)) == 1 or (size == "n_x" and law.shared_points)
        least, most = min(values), max(values) * (1 if fixed else MAX_EXTRAPOLATION)
        if have and not least <= have[axis] <= most:
            raise NotApplicable(f"{size} is {have[axis]}, but the law covers {least} to {most}")
        low.append(have[axis] if have else least)
        high.append(most)
    return (low[0], low[1], low[2]), (high[0], high[1], high[2])


def _best(law: Law, costs: Costs, noise: float, budget: float, low: Sizes, high: Sizes) -> Sizes:
    """Search a grid of n_u and n_x, giving each pair as many operators as the budget allows."""

    def grid(first: int, last: int) -> np.ndarray:
        if last - first < _GRID:
            return np.arange(first, last + 1.0)
        return np.unique(np.geomspace(first, last, _GRID).round())

    n_u, n_x = (axis.ravel() for axis in np.meshgrid(grid(low[1], high[1]), grid(low[2], high[2])))
    each = costs.operator + n_u * (costs.input + n_x * costs.point)
    n_alpha = np.floor(budget / each * (1 + 1e-12)).clip(max=high[0])
    designs = np.column_stack([n_alpha, n_u, n_x, np.full(len(n_u), noise)])[n_alpha >= low[0]]
    chosen = designs[law.values(designs).argmin()]
    return int(chosen[0]), int(chosen[1]), int(chosen[2])


def _even_splits(costs: Costs, budget: float) -> Iterator[tuple[str, Sizes]]:
    """Two even splits: equal spending and equal counts. Money left by rounding buys operators."""

    def filled(n_u: float, n_x: float) -> Sizes:
        one = (1, max(1, round(n_u)), max(1, round(n_x)))
        return _with(one, 0, math.floor(budget / costs.of(one)))

    if costs.input and costs.point:
        yield "equal spending", filled(costs.operator / costs.input, costs.input / costs.point)
    roots = np.roots([costs.point, costs.input, costs.operator, -budget])
    count = math.floor(roots.real.max() + 1e-9)  # the positive root lies right of the others
    yield "equal counts", filled(count, count)


def _with(sizes: Sizes, axis: int, value: int) -> Sizes:
    n_alpha, n_u, n_x = (value if i == axis else size for i, size in enumerate(sizes))
    return n_alpha, n_u, n_x


def _shown(sizes: Sizes) -> str:
    return " x ".join(map(str, sizes))
