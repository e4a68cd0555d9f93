"""[WS] Example 2.7: many equation types in one family, each with a symbolic description."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Literal

import torch
from torch import Tensor

from mnobench.api import (
    Count,
    Fraction,
    InputError,
    Positive,
    Problem,
    Range,
    Series,
    Space,
    Split,
    Streams,
)
from mnobench_families.equations import (
    EQUATIONS,
    TERMS,
    VOCABULARY,
    EquationName,
    semilinear,
    tokens,
)
from mnobench_families.trajectories import SteppedTrajectories

_MAX_SPREAD = 0.9


def _centres(names: Sequence[EquationName]) -> Tensor:
    """The central alpha [types, 1 + terms] of each type."""
    kinds = [EQUATIONS[name] for name in names]
    rows = [[kind.order, *(kind.centres.get(term, 0) for term in TERMS)] for kind in kinds]
    return torch.tensor(rows, dtype=torch.float64)


def _perturb(centres: Tensor, offsets: Tensor | float) -> Tensor:
    """Scales coefficients by 1 + offsets, and rounds them to the three digits of their text."""
    values = centres[..., 1:] * (1 + offsets)
    scale = 10 ** (2 - values.abs().log10().floor().where(values != 0, 0))
    return torch.cat([centres[..., :1], (values * scale).round() / scale], dim=-1)


@dataclass(frozen=True, kw_only=True)
class PDEMix(SteppedTrajectories):
    """Fourteen types of equation on a periodic interval, from heat to KdV and sine-Gordon.

    Each says that u_t, or u_tt with u_t(0) = 0, is a sum of terms such as u_xx or (u^2)_x. alpha
    is the order in time and the coefficient of every term, zero where it is absent. The text is
    the same equation in tokens, such as `u_t = + 1 0 4 e-2 u_xx - 4 7 1 e-1 (u^2)_x`. Either
    describes the operator fully.
    """

    chunk: ClassVar[int] = 2048  # each type is solved apart, and needs a batch of its own

    equations: tuple[EquationName, ...] = tuple(EQUATIONS)
    """The types of equation, all equally likely."""
    unseen: tuple[EquationName, ...] = ()
    """Types that are left out of every split but `ood`, which then holds only them, with ordinary
    coefficients. Only `holdout-ood` covers them."""
    spread: Fraction = 0.2
    """How far a coefficient may be from its central value, as a share of it."""
    ood_spread: Fraction | None = 0.3
    """Without unseen types, the out-of-distribution test has every coefficient between `spread`
    and this share away from its central value."""
    time: Positive = 1.0
    snapshots: Count = 16
    """The number of evenly spaced output times."""
    with_start: bool = False
    """Whether the first output time is t = 0, whose state is the model's input."""
    resolution: Count = 160
    steps: Count = 128
    """The solver's steps in t for KdV. The other types take a fixed share of them."""

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("equations", "unseen"):
            names = getattr(self, name)
            if len(set(names)) < len(names) or not set(names) <= EQUATIONS.keys():
                raise ValueError(f"{name}: expected some of {', '.join(EQUATIONS)}, each once")
        if not self.seen:
            raise ValueError("equations: expected at least one type that is not in `unseen`")
        if self.spread > _MAX_SPREAD:
            raise ValueError(f"spread: expected at most {_MAX_SPREAD}")
        if self.ood_spread is not None and not self.spread < self.ood_spread <= _MAX_SPREAD:
            raise ValueError(f"ood_spread: expected null, or above `spread` and <= {_MAX_SPREAD}")

    @property
    def seen(self) -> list[EquationName]:
        """The types of every split but `ood`, in an order that ignores how they were listed."""
        return [name for name in EQUATIONS if name in self.equations and name not in self.unseen]

    def alpha_space(self) -> Space:
        limits = self._intervals(self.seen).items()
        return Space.vector(*(Range(name=name, low=low, high=high) for name, (low, high) in limits))

    def _intervals(self, types: Sequence[EquationName]) -> dict[str, tuple[float, float]]:
        ends = torch.cat([_perturb(_centres(types), side * self.spread) for side in (-1, 1)])
        limits = zip(("order", *TERMS), ends.amin(0).tolist(), ends.amax(0).tolist(), strict=True)
        return {name: (low, high) for name, low, high in limits}

    def rollout_input(self) -> Literal["frames"]:
        return "frames"

    def problem(self) -> Problem:
        scope = f"covers only the training types, not {', '.join(self.unseen)}"
        return replace(
            super().problem(),
            vocabulary=VOCABULARY,
            scope=scope if self.unseen else "",
            groups={name: self._intervals([name]) for name in self.seen} if self.seen[1:] else None,
        )

    def size(self, split: Split) -> int | None:
        return 0 if split == "ood" and not self.unseen and self.ood_spread is None else None

    def sample_alpha(self, rng: Streams, *, ood: bool) -> Tensor:
        names = sorted(self.unseen) if ood and self.unseen else self.seen
        centres = _centres(names).to(rng.device)[rng.integers(1, below=len(names))]
        unit = rng.uniform(1, len(TERMS), low=-1)
        if ood and not self.unseen and self.ood_spread is not None:
            return _perturb(
                centres, unit.sign() * self.spread + unit * (self.ood_spread - self.spread)
            )
        return _perturb(centres, unit * self.spread)

    def describe(self, alpha: Tensor) -> tuple[str, ...]:
        return tuple(tokens(order, rest) for order, *rest in alpha[:, 0].tolist())

    def solve(self, alpha: Tensor, u: Series, x: Tensor) -> Tensor:
        patterns = _centres(list(EQUATIONS)).to(alpha.device) != 0
        members = ((alpha != 0) == patterns).all(2)  # [A, types]
        if not members.any(1).all():
            raise InputError("alpha has a combination of terms that is no type of pde-mix")
        batch = u.coefficients.shape[:2]
        values = alpha.new_empty(*batch, x.shape[2], 1, dtype=self.dtype)
        error = values.new_empty(batch)
        for kind, rows in zip(EQUATIONS.values(), members.T, strict=True):
            if rows.any():
                equation = semilinear(kind, alpha[rows, :, 1:], self.dtype)
                start = replace(u, coefficients=u.coefficients[rows])
                values[rows], error[rows] = self.evolve(equation, start, kind.effort)
        self.require_accuracy(error, self.tolerance, alpha, self.remedy)
        return values
