"""A family whose solver anyone can write down: y = alpha * u, on a grid of 3 x 4 points."""

from dataclasses import dataclass

from mnobench.api import Axis, GeneratedFamily, Problem, Range, Space

SIZES = {"n_alpha": 8, "n_u": 2, "n_validation": 16, "n_holdout": 300, "n_test": 40}


@dataclass(frozen=True, kw_only=True)
class Scaled(GeneratedFamily):
    """Multiplies by a number."""

    nodes_only = True

    def problem(self):
        axes = [Axis(name="x"), Axis(name="y")]
        field = Space.on_grid(axes, (3, 4), channels=2)
        alpha = Space.vector(Range(name="factor", low=1, high=2, ood=(2, 3)))
        return Problem(alpha=alpha, u=field, v=field)

    def sample_u(self, rng):
        return rng.uniform(12, 2, low=-1)

    def solve(self, alpha, u, x):
        return alpha[:, None] * u


CARD = {"name": "scaled", "family": Scaled, **SIZES}


def solver(inputs):
    return inputs.alpha[:, None] * inputs.u
