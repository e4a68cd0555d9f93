"""The problem that a sketched kernel machine solves, [MDNP] equation (11), and its solver."""

import copy
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal, Self

import torch
from torch import Tensor
from torch.nn import functional

LossName = Literal["squared", "huber", "epsilon_insensitive", "pinball"]
_Limit = Callable[[Callable[[float], Tensor], float], tuple[float, Tensor]]

_RELAXATION = 1.7
_CHECK = 10  # iterations between looks at the duality gap


@dataclass(frozen=True, kw_only=True)
class ConvexLoss:
    """A convex loss of each residual r = prediction - target, in a tensor [L, rows, m].

    `squared` is r^2 / 2; `huber` is that up to |r| = width and linear beyond;
    `epsilon_insensitive` is max(0, |r| - width); `pinball` is max(-level r, (1 - level) r).
    """

    name: LossName = "squared"
    width: float = 0.0
    levels: tuple[float, ...] = (0.5,)
    """One for each of the L heads. Only `pinball` reads their values."""

    @property
    def slope(self) -> float:
        """The Lipschitz constant."""
        steepest = max(max(self.levels), 1 - min(self.levels))
        return {"squared": torch.inf, "huber": self.width, "pinball": steepest}.get(self.name, 1.0)

    def _levels(self, r: Tensor) -> Tensor:
        return r.new_tensor(self.levels)[:, None, None]

    def __call__(self, r: Tensor) -> Tensor:
        if self.name == "pinball":
            return r.relu() - self._levels(r) * r
        if self.name == "epsilon_insensitive":
            return (r.abs() - self.width).relu()
        inside = r.clamp(-self.slope, self.slope)
        return inside * (r - inside / 2)

    def pull(self, v: Tensor, step: float) -> Tensor:
        """The subgradient g at the proximal point v - step g."""
        if self.name == "pinball":
            return (v / step).clamp(-self._levels(v), 1 - self._levels(v))
        if self.name == "epsilon_insensitive":
            return (functional.softshrink(v, self.width) / step).clamp(-1, 1)
        return (v / (1 + step)).clamp(-self.slope, self.slope)


@dataclass(frozen=True, kw_only=True, eq=False)
class Solution:
    """The weights that `RidgeSolver` found, with a lower bound on the loss of any other weights.

    The bound comes from the dual problem: the summed loss of every W is at least
    offset - tilt |W|, in the Frobenius norm. It limits how far a fit is from the optimum.
    """

    weights: Tensor
    """[L, k, r], for L heads, k features and r rows of the output matrix."""
    offset: float = 0.0
    tilt: float = 0.0
    ridge: float = 0.0
    """The ridge that was used: the one asked for, unless a limit on the norm raised it."""


def _unlimited(weights: Callable[[float], Tensor], ridge: float) -> tuple[float, Tensor]:
    return ridge, weights(ridge)


class RidgeSolver:
    """Minimises sum loss(features W mixing - targets) + ridge |W|^2 / 2, for any number of ridges.

    The squared loss is solved in closed form, from one pass over the blocks. The others keep the
    blocks and run ADMM, whose linear step is the same closed form.

    `mixing` [r, m] and `coupling` [L, L], which mixes the heads, must have orthogonal rows.
    """

    def __init__(
        self,
        blocks: Iterable[tuple[Tensor, Tensor]],
        loss: ConvexLoss,
        mixing: Tensor | None = None,
        coupling: Tensor | None = None,
    ) -> None:
        """`blocks` holds features [rows, k] with their targets [rows, m]."""
        self.loss, self._mixing = loss, mixing
        self._blocks: list[tuple[Tensor, Tensor]] = []
        gram: Tensor | float = 0.0
        cross: Tensor | float = 0.0
        for features, targets in blocks:
            gram, cross = gram + features.T @ features, cross + features.T @ targets
            if loss.name != "squared":
                self._blocks.append((features, targets))
        assert isinstance(gram, Tensor) and isinstance(cross, Tensor)
        heads = len(loss.levels)
        self._coupling = gram.new_ones(heads).diag() if coupling is None else coupling
        values, self._basis = torch.linalg.eigh(gram)
        self._curvature = self._coupling.square().sum(1)[:, None, None] * values.relu()[:, None]
        self._cross = cross.expand(heads, -1, -1)
        self._states: list[Tensor] = []
        self._step = 1.0

    def mixed(self, mixing: Tensor | None) -> Self:
        """A solver for the same rows and another output matrix."""
        other = copy.copy(self)
        other._mixing, other._states = mixing, []
        return other

    def _adjoint(self, cross: Tensor) -> Tensor:
        """features^T values [L, k, m], carried back through the two mixings."""
        cross = torch.tensordot(self._coupling, cross, 1)
        return cross if self._mixing is None else cross @ self._mixing.T

    def _regress(self, cross: Tensor, ridge: float) -> Tensor:
        spectrum = 1 if self._mixing is None else self._mixing.square().sum(1)
        rotated = self._basis.T @ self._adjoint(cross)
        return self._basis @ (rotated / (self._curvature * spectrum + ridge))

    def heads(self, weights: Tensor) -> Tensor:
        """The weights [L, k, r] of each head on its own."""
        return torch.tensordot(self._coupling.T, weights, 1)

    def _coefficients(self, weights: Tensor) -> Tensor:
        return self.heads(weights) if self._mixing is None else self.heads(weights) @ self._mixing

    def least_squares(self, ridge: float) -> Tensor:
        return self._regress(self._cross, ridge)

    def solve(
        self,
        ridge: float,
        *,
        iterations: int = 200,
        tolerance: float = 1e-3,
        limit: _Limit = _unlimited,
    ) -> Solution:
        """Stops once the duality gap is within `tolerance` of the objective. Resumes from the last
        call, so that a path of ridges costs little more than one.

        `limit` keeps the weights in a ball. It gets those of each linear step as a function of the
        ridge, and `ridge`. It returns that ridge or a larger one, with its weights.
        """
        if self.loss.name == "squared":
            raised, weights = limit(self.least_squares, ridge)
            return Solution(weights=weights, ridge=raised)
        if not self._states:
            self._start(limit(self.least_squares, ridge)[1])
        for done in range(0, iterations, _CHECK):
            for _ in range(min(_CHECK, iterations - done)):
                raised, weights = limit(self._linear_step, ridge)
                self._advance(weights)
            solution, objective = self._certify(weights, raised)
            dual = solution.offset - solution.tilt**2 / (2 * raised)
            if objective - dual <= tolerance * objective:
                break
        return solution

    def _start(self, weights: Tensor) -> None:
        """From least squares, with a step at which its residuals reach the bend of the loss."""
        coefficients = self._coefficients(weights)
        self._states = [features @ coefficients - targets for features, targets in self._blocks]
        typical = torch.cat([state.flatten()[:4096] for state in self._states]).abs().median()
        self._step = max(typical.item(), 1e-6) / self.loss.slope + (self.loss.name == "huber")
        self._reflect()

    def _split(self, state: Tensor) -> tuple[Tensor, Tensor]:
        """A state is residual + step * subgradient at that residual."""
        slopes = self.loss.pull(state, self._step)
        return state - self._step * slopes, slopes

    def _reflect(self) -> None:
        self._aim = torch.zeros_like(self._cross)
        for (features, targets), state in zip(self._blocks, self._states, strict=True):
            residuals, slopes = self._split(state)
            self._aim += features.T @ (targets + residuals - self._step * slopes)

    def _linear_step(self, ridge: float) -> Tensor:
        return self._regress(self._aim, ridge * self._step)

    def _advance(self, weights: Tensor) -> None:
        coefficients = self._coefficients(weights)
        for (features, targets), state in zip(self._blocks, self._states, strict=True):
            state += _RELAXATION * (features @ coefficients - targets - self._split(state)[0])
        self._reflect()

    def _certify(self, weights: Tensor, ridge: float) -> tuple[Solution, float]:
        """The tangent plane at the current residuals, and the objective at `weights`."""
        coefficients = self._coefficients(weights)
        objective, offset = ridge * weights.square().sum() / 2, weights.new_zeros(())
        gradient = torch.zeros_like(self._cross)
        for (features, targets), state in zip(self._blocks, self._states, strict=True):
            residuals, slopes = self._split(state)
            objective += self.loss(features @ coefficients - targets).sum()
            offset += (self.loss(residuals) - slopes * (residuals + targets)).sum()
            gradient += features.T @ slopes
        tilt = self._adjoint(gradient).norm().item()
        solution = Solution(weights=weights, offset=offset.item(), tilt=tilt, ridge=ridge)
        return solution, objective.item()
