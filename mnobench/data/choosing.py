"""Picks training operators from a pool. Only alpha is known until an operator is solved."""

import math
import time
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from mnobench.api import Samples, Space

_DIRECTIONS = 16  # principal components that describe alpha, u and y
_ROUNDS = 16  # the most rounds of solving and refitting
_FITTED = 1024  # the most functions that the committee of kernel regressions is fitted to
_PROBES = 4  # inputs on which the committee's members are compared
_STRETCH = 1.15  # the spread of the chosen operators divided by that of the pool
_LENGTHS = (0.5, 1.0, 2.0, 4.0)  # each member's kernel length, in units of alpha's spread


class Chooser:
    def __init__(self, space: Space, alpha: Tensor, solve: Callable[[int], Samples]) -> None:
        """`alpha` is [pool, S, C], and `solve` gives the training samples of one of its rows."""
        self._space, self._alpha, self._solve = space, alpha.double(), solve
        self._solving = 0.0

    def choose(self, method: str, count: int) -> dict[str, Any]:
        """Returns the chosen `rows`, and the CPU `seconds` of choosing, without the solver's."""
        start = time.process_time()
        logs = torch.tensor([r.log for r in self._space.ranges] or [False])
        alpha = self._alpha.log().where(logs, self._alpha)
        spread = alpha.std((0, 1), correction=0)
        points = _components((alpha / spread.where(spread > 0, 1)).flatten(1))
        rows = spread_out(points, count if method == "spread" else min(count, max(2, count // 2)))
        if len(rows) < count:
            rows = self._by_disagreement(points, rows, count)
        return {"rows": rows, "seconds": max(0, time.process_time() - start - self._solving)}

    def _by_disagreement(self, points: Tensor, rows: list[int], count: int) -> list[int]:
        """Adds the operators on which kernel regressions of several lengths differ most."""
        each, solved = max(1, _FITTED // count), list[Samples]()
        per_round = math.ceil((count - len(rows)) / _ROUNDS)
        while len(rows) < count:
            start = time.process_time()
            solved += [self._solve(row) for row in rows[len(solved) :]]
            self._solving += time.process_time() - start
            doubt = _disagreement(points, rows[-_FITTED:], Samples.join(solved[-_FITTED:]), each)
            for _ in range(min(per_round, count - len(rows))):
                doubt[rows] = -1
                rows.append(int(doubt.argmax()))
                doubt *= 1 - _matern(points, points[rows[-1:]], _LENGTHS[0])[:, 0]
        return rows


def _components(rows: Tensor) -> Tensor:
    """The leading principal components, with a root-mean-square norm of 1."""
    rows = rows - rows.mean(0)
    if rows.shape[1] > _DIRECTIONS:
        rows = rows @ torch.linalg.svd(rows[:2048], full_matrices=False).Vh[:_DIRECTIONS].T
    return rows / (rows.square().sum(1).mean().sqrt() or 1)


def spread_out(points: Tensor, count: int) -> list[int]:
    """The points nearest to the centres of k-means, which are first moved outward.

    Centres of clusters lie well inside the range of alpha, and models extrapolate badly.
    """
    far, nearest = [int(points.norm(dim=1).argmax())], points.new_full((len(points),), math.inf)
    while len(far) < count:
        nearest = nearest.minimum((points - points[far[-1]]).norm(dim=1))
        far.append(int(nearest.argmax()))
    centres = points[far]
    for _ in range(25):
        owners = torch.cat([torch.cdist(some, centres).argmin(1) for some in points.split(4096)])
        sizes = owners.bincount(minlength=count)[:, None]
        sums = torch.zeros_like(centres).index_add_(0, owners, points)
        centres = (sums / sizes).where(sizes > 0, centres)
    if count > 1:
        centres = centres * (_STRETCH / (centres.square().sum(1).mean().sqrt() or 1))
    rows: list[int] = []
    for centre in centres:
        distances = (points - centre).norm(dim=1)
        distances[rows] = math.inf
        rows.append(int(distances.argmin()))
    return rows


def _matern(first: Tensor, second: Tensor, length: float) -> Tensor:
    r = torch.cdist(first, second) * (3**0.5 / length)
    return (1 + r) * (-r).exp()


def _disagreement(points: Tensor, rows: list[int], samples: Samples, each: int) -> Tensor:
    """For each operator, the committee's variance on some inputs over its squared mean."""
    u = _components(samples.inputs.u[:, :each].flatten(0, 1).flatten(1).double())
    y = samples.y[:, :each].flatten(0, 1).flatten(1).double()
    y = y @ torch.linalg.svd(y, full_matrices=False).Vh[:_DIRECTIONS].T
    inputs, width = 1 + u @ u.T + 0.1 * _matern(u, u, 2.0), len(u) // len(rows)
    probes = inputs[torch.linspace(0, len(u) - 1, _PROBES).long()]
    predictions = []
    for length in _LENGTHS:
        near = _matern(points, points[rows], length)
        gram = near[rows].repeat_interleave(width, 0).repeat_interleave(width, 1) * inputs
        weights = torch.linalg.solve(gram + 1e-5 * torch.eye(len(u)), y)
        by_operator = (probes.T[:, :, None] * weights[:, None]).reshape(len(rows), width, -1).sum(1)
        predictions.append(near @ by_operator)
    variance, mean = torch.var_mean(torch.stack(predictions), dim=0)
    return variance.sum(1) / (mean.square().sum(1) + 0.01 * y.square().sum(1).mean() + 1e-300)
