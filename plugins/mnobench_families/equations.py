"""The equation types of `pde-mix`, as sums of terms from one library."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from mnobench_families.solvers.periodic import Pointwise, Semilinear, polynomial

# The channels of alpha after `order`, each with the token of the term that it multiplies. Viscosity
# and tension both multiply u_xx, but differ in scale and meaning.
TERMS = {
    "advection": "u_x",
    "viscosity": "u_xx",
    "tension": "u_xx",
    "dispersion": "u_xxx",
    "square_flux": "(u^2)_x",
    "cube_flux": "(u^3)_x",
    "sine_flux": "sin(u)_x",
    "linear": "u",
    "square": "u^2",
    "cube": "u^3",
    "sine": "sin(u)",
}
VOCABULARY = (
    *("u_t", "u_tt", "=", "+", "-"),
    *"0123456789",
    *(f"e{power}" for power in range(-9, 2)),
    *dict.fromkeys(TERMS.values()),
)


@dataclass(frozen=True)
class EquationType:
    centres: Mapping[str, float]
    """The central coefficient of each term on the right-hand side."""
    effort: float = 0.125
    """The share of the family's `steps` that this type needs."""

    @property
    def order(self) -> int:
        """The order of the equation in time."""
        return 2 if "tension" in self.centres else 1


_FISHER = {"linear": 1.0, "square": -1.0}
EQUATIONS = {
    "heat": EquationType({"viscosity": 0.01}),
    "advection": EquationType({"advection": -0.5}),
    "advection-diffusion": EquationType({"advection": -0.5, "viscosity": 0.01}),
    "burgers": EquationType({"viscosity": 0.01, "square_flux": -0.5}, 0.5),
    "cubic-flux": EquationType({"viscosity": 0.01, "cube_flux": -0.25}, 0.5),
    "sine-flux": EquationType({"viscosity": 0.01, "sine_flux": -1.0}, 0.25),
    "kdv": EquationType({"dispersion": -1e-3, "square_flux": -0.5}, 1.0),
    "kdv-burgers": EquationType({"viscosity": 0.01, "dispersion": -1e-3, "square_flux": -0.5}, 0.5),
    "fisher": EquationType({"viscosity": 0.01, **_FISHER}),
    "burgers-fisher": EquationType({"viscosity": 0.01, "square_flux": -0.5, **_FISHER}, 0.5),
    "allen-cahn": EquationType({"viscosity": 0.01, "linear": 1.0, "cube": -1.0}),
    "wave": EquationType({"tension": 0.25}),
    "klein-gordon": EquationType({"tension": 0.25, "linear": -1.0, "cube": -1.0}),
    "sine-gordon": EquationType({"tension": 0.25, "sine": -1.0}),
}
EquationName = Literal[*EQUATIONS]  # type: ignore[valid-type]


def tokens(order: float, coefficients: Sequence[float]) -> str:
    """An equation as text. A term is its sign, three digits d.dd, a power of ten and its name."""
    words = ["u_tt" if order == 2 else "u_t", "="]
    for value, term in zip(coefficients, TERMS.values(), strict=True):
        if value:
            mantissa, power = f"{value:+.2e}".split("e")
            words += [*mantissa.replace(".", ""), f"e{int(power)}", term]
    return " ".join(words)


def semilinear(kind: EquationType, coefficients: Tensor, dtype: torch.dtype) -> Semilinear:
    """The solver's form of operators [A, 1, terms] of one type. Absent terms cost nothing."""
    c = dict(zip(TERMS, coefficients.split(1, dim=2), strict=True))

    def terms(first: Tensor, sign: int, square: str, cube: str, sine: str) -> Pointwise | None:
        """first u + sign (square u^2 + cube u^3 + sine sin u)"""
        if not kind.centres.keys() & {square, cube, sine}:
            return None
        count = 3 if cube in kind.centres else 2 if square in kind.centres else 1
        powers = polynomial(*(first, sign * c[square], sign * c[cube])[:count], dtype=dtype)
        weight = (sign * c[sine]).to(dtype)
        return (lambda u: powers(u).addcmul_(weight, u.sin())) if sine in kind.centres else powers

    # The frame moves with the state 1/2. The linear part of sin u joins L, which keeps the
    # frequency of the mean above zero.
    speed = -(c["square_flux"] + 0.75 * c["cube_flux"] + 0.88 * c["sine_flux"])

    def symbol(k: Tensor) -> Tensor:
        even = c["linear"] + c["sine"] - (c["viscosity"] + c["tension"]) * k**2
        return even - 1j * c["dispersion"] * k**3 if "dispersion" in kind.centres else even

    moves = kind.centres.keys() & {"advection", "square_flux", "cube_flux", "sine_flux"}
    return Semilinear(
        symbol=symbol,
        flux=terms(-speed, -1, "square_flux", "cube_flux", "sine_flux"),
        source=terms(-c["sine"], 1, "square", "cube", "sine"),
        second_order=kind.order == 2,
        drift=speed - c["advection"] if moves else None,
    )
