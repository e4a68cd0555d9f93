import math

import numpy as np
import pytest
import torch
from scipy.integrate import quad

from mnobench.api import Draw, Series, Streams
from mnobench_families.green import Green, solve_poisson


@pytest.mark.parametrize("length", [0.4, 0.83])
def test_matches_quadrature_of_the_greens_function(length):
    family = Green()
    u = family.sample_u(Streams.seeded(0).spawn([0]).spawn([0]))
    x = torch.linspace(0, 1, 12, dtype=torch.float64)
    v = family.solve(torch.tensor([[[length]]], dtype=torch.float64), u, x.view(1, 1, -1, 1))
    weights = u.coefficients[0, 0].numpy()

    def integrand(y, x):
        return (min(x, y) - x * y / length) * (weights @ np.cos(np.pi * np.arange(16) * y))

    expected = [
        quad(integrand, 0, length, args=(at,), points=[at])[0] if at < length else 0
        for at in x.tolist()
    ]
    np.testing.assert_allclose(v.flatten(), expected, atol=1e-12)


@pytest.mark.parametrize("length", [0.5, 1.0])
def test_constant_source_gives_a_parabola(length):
    one = torch.ones(1, 1, 1, dtype=torch.float64)
    source = Series(coefficients=one, frequencies=0 * one[0], phases=0 * one[0, 0])
    x = torch.linspace(0, length, 9, dtype=torch.float64).view(1, 1, -1, 1)
    torch.testing.assert_close(
        solve_poisson(source, x, length * one[..., None]), x * (length - x) / 2
    )


def test_the_bound_covers_the_worst_input_and_is_close_to_it():
    # The operator is linear, so the worst input takes each coefficient's limit with its sign.
    family = Green()
    modes = torch.arange(16, dtype=torch.float64)
    extremes = Series(
        coefficients=(1 / (modes + 1)).diag().expand(51, -1, -1),
        frequencies=math.pi * modes[:, None],
        phases=0 * modes,
    )
    lengths = torch.linspace(0.5, 1, 51, dtype=torch.float64).view(-1, 1, 1)
    x = torch.linspace(0, 1, 201, dtype=torch.float64).view(1, 1, -1, 1)
    worst = family.solve(lengths, extremes, x).abs().sum(1).max()
    assert worst <= family.problem().v.sup <= 2 * worst


def test_independent_points_lie_on_the_same_solution():
    family = Green(nodes=2001)
    dense = family.draw(Draw(n_alpha=1, n_u=1))
    scattered = family.draw(Draw(n_alpha=1, n_u=1, n_x=20, points="iid"))
    expected = np.interp(scattered.inputs.x.flatten(), dense.inputs.x.flatten(), dense.y.flatten())
    np.testing.assert_allclose(scattered.y.flatten(), expected, atol=1e-6)


def test_a_length_beyond_the_domain_is_refused():
    with pytest.raises(ValueError, match="lengths"):
        Green(lengths=(0.5, 1.5))
