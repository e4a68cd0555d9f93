import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import expm

from mnobench_families.solvers.etdrk4 import ETDRK4, phi_functions


@given(st.floats(-12, 3), st.floats(np.pi / 2, np.pi))
def test_phi_functions_are_a_row_of_a_matrix_exponential(power, angle):
    z = 10**power * np.exp(1j * angle)
    matrix = np.eye(4, k=1, dtype=complex)
    matrix[0, 0] = z
    values = torch.cat(phi_functions(torch.tensor([z])))
    np.testing.assert_allclose(values, expm(matrix)[0], rtol=1e-9, atol=1e-13)


def riccati(rate, steps):
    """The error and the defect at t = 1 for v' = rate v + v^2, v(0) = 1/2."""
    start = torch.full((1, 1, 1), 0.5, dtype=torch.complex128)
    stepper = ETDRK4(start, start.new_tensor([rate]), torch.square, 1 / steps)
    exact = 1 / ((2 + 1 / rate) * np.exp(-rate) - 1 / rate)
    return abs(stepper.advance(steps).item() - exact), abs(stepper.defect.item())


@pytest.mark.parametrize("rate", [-3, 5j, -1 + 2j])
def test_the_order_is_four(rate):
    assert np.log2(riccati(rate, 32)[0] / riccati(rate, 64)[0]) == pytest.approx(4, abs=0.15)


@pytest.mark.parametrize("rate", [-3, 5j, -1 + 2j])
@pytest.mark.parametrize("steps", [2, 8, 32])
def test_the_defect_does_not_hide_the_error(rate, steps):
    error, defect = riccati(rate, steps)
    assert error / 3 < defect < 0.3 / steps**3


def test_advancing_in_pieces_changes_nothing_and_leaves_earlier_states_alone():
    start = torch.rand(2, 3, 4, generator=torch.Generator().manual_seed(0))
    whole, pieces = (ETDRK4(start, -torch.arange(4.0).double(), torch.sin, 0.1) for _ in range(2))
    first = pieces.advance(2)
    kept = first.clone()
    assert torch.equal(pieces.advance(3), whole.advance(5))
    assert torch.equal(first, kept)
