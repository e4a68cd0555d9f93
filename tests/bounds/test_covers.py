import decimal
import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate

from mnobench.api import MLP, Activation
from mnobench_bounds.formulas.covers import Network, ln_sensitivity, ws_gap, ws_theorem
from mnobench_bounds.formulas.examples import burgers_sine, fractional, green
from mnobench_bounds.formulas.printed import ProductClass, ScalarClass, ws_network
from mnobench_bounds.formulas.rates import ws_rate, ws_sizes

ACTIVATIONS = ["relu", "tanh", "silu", "gelu", "sine", "leaky_softplus"]


def filled(widths, value, activation="relu", skip=False):
    network = MLP(widths, activation, skip=skip).double()
    for parameter in network.parameters():
        parameter.data.fill_(value)
    return network


def slope(output, *networks):
    """The change of an output for a unit change of all parameters."""
    parameters = [parameter for network in networks for parameter in network.parameters()]
    return sum(g.abs().sum().item() for g in torch.autograd.grad(output, parameters))


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activations_are_zero_at_zero_and_no_steeper_than_they_say(name):
    activation, z = Activation(name), torch.linspace(-9, 9, 9001, dtype=torch.float64)
    assert activation(torch.zeros(())).abs() < 1e-7
    assert (activation(z).diff() / z.diff()).abs().max() <= activation.lipschitz + 1e-9


def test_a_network_reaches_four_fifths_of_proposition_2_13():
    network = filled([8, 8, 8, 1], 1.5)
    output = network(torch.ones(8, dtype=torch.float64))[0]
    bounds = ws_network(L=3, p=8, K=153, kappa=1.5, X=1, eta=1)
    assert output.item() / math.exp(bounds["ln_out"]) == pytest.approx(0.8, abs=0.01)
    assert slope(output, network) / math.exp(bounds["ln_lip"]) == pytest.approx(0.8, abs=0.02)


@pytest.mark.parametrize("skip", [False, True])
def test_lambda_is_the_slope_of_the_extreme_relu_model(skip):
    branch, trunk = filled([3, 4, 2], 1.3, skip=skip), filled([1, 5, 5, 2], 1.3)
    theta = filled([2, 1], 1.3)
    output = theta(branch(torch.full((3,), 2.0).double()) * trunk(torch.ones(1).double()))[0]
    networks = [Network(widths=[3, 4, 2], X=2, skip=skip), Network(widths=[1, 5, 5, 2], X=1)]
    ln_lambda = ln_sensitivity(networks, math.log(1.3), 2, theta=True, bias=True)
    assert math.exp(ln_lambda) == pytest.approx(slope(output, branch, trunk, theta))
    assert networks[0].parameters == sum(p.numel() for p in branch.parameters())


@given(
    widths=st.lists(st.integers(1, 4), min_size=1, max_size=4),
    name=st.sampled_from(ACTIVATIONS),
    skip=st.booleans(),
    kappa=st.floats(1, 3),
    X=st.floats(0, 3),
    flips=st.sampled_from([0, 0.1, 0.5]),
)
def test_no_network_exceeds_either_bound_on_output_and_slope(widths, name, skip, kappa, X, flips):
    torch.manual_seed(0)
    network = filled([*widths, 1], kappa, name, skip)
    for parameter in network.parameters():
        parameter.data *= torch.where(torch.rand(parameter.shape) < flips, -1, 1)
    output = network(torch.full((widths[0],), X, dtype=torch.float64))[0]
    lam, skip = Activation(name).lipschitz, network.skip is not None
    counted = Network(widths=[*widths, 1], X=X, lipschitz=lam, skip=skip)
    printed = ScalarClass(
        L=len(widths), p=max(widths), K=counted.parameters, kappa=kappa, X=X, lam=lam, skip=skip
    )
    reached = np.array([abs(output.item()), slope(output, network)]) * (1 - 1e-9)
    assert (reached <= np.exp(counted.ln_reach(math.log(kappa)))).all()
    assert (reached <= np.exp([printed.ln_out, printed.ln_lip])).all()


def test_T_is_the_slope_of_the_extreme_product_of_affine_networks():
    first, second, theta = filled([3, 2], 1.5), filled([2, 4], 1.5), filled([8, 1], 2.0)
    output = theta(first(torch.ones(3).double()).kron(second(torch.ones(2).double())))[0]
    factors = [ScalarClass(L=1, p=p, K=p + 1, kappa=1.5, X=1) for p in (3, 2)]
    product = ProductClass(factors=factors, counts=[2, 4], coefficient=2.0, offset=2.0)
    assert math.exp(product.ln_T) == pytest.approx(slope(output, first, second, theta))
    assert product.parameters(printed=False) == 8 + 2 * 4 + 4 * 3 + 1
    assert product.ln_cover(0.1, printed=False) < product.ln_cover(0.1, printed=True)


def test_the_constant_of_the_certificate_keeps_the_chernoff_moment_below_one():
    """For one function and n = 1 the bound is 2 train + rate ln(1 / delta); coins are worst."""
    gaps = [
        ws_gap(D=1, ln_kappa_Lambda=-99, beta=0.5, n_alpha=1, train_mse=0, delta=delta)
        for delta in (math.exp(-1), math.exp(-2))
    ]
    rate = gaps[1]["high_probability"] - gaps[0]["high_probability"]
    p = np.geomspace(1e-6, 1, 500)

    def moment(rate):
        return (np.exp(p / rate) * (1 - p + p * np.exp(-2 / rate))).max()

    assert moment(rate) <= 1 < moment(0.99 * rate)


def test_without_noise_theorem_3_5_is_lemma_4_3_and_needs_no_repair():
    shared = {"D": 30, "ln_kappa_Lambda": 9.0, "beta": 2.0, "n_alpha": 500}
    theorem = ws_theorem(**shared, sigma=0, eps=0.1, n_u=3, n_x=5)
    lemma = ws_gap(**shared, train_mse=2 * 0.1**2)
    assert theorem["printed"] == theorem["repaired"] == pytest.approx(lemma["expectation"])


def test_the_rate_picks_a_worse_accuracy_for_more_operators_until_3_8_million():
    eps = [ws_rate(ln_n_alpha=math.log(n), dW=1, dU=1, dV=1)["eps"] for n in (31, 3e6, 3.8e6, 5e6)]
    assert 1 < eps[0] < eps[1] < eps[2] > eps[3]


def test_an_accuracy_of_one_half_takes_a_number_of_terms_with_27130_digits():
    ln_ln_terms = ws_sizes(eps=0.5, dW=1, dU=1, dV=1)["ln_ln_terms"]
    assert math.exp(ln_ln_terms) / math.log(10) == pytest.approx(27130, abs=1)


def test_the_network_on_alpha_at_an_accuracy_of_one_half():
    sizes = ws_sizes(eps=0.5, dW=1, dU=1, dV=1)
    assert sizes["ln_L_l"] == sizes["ln_K_l"] == pytest.approx(math.log(12 * math.log(2)))
    assert sizes["ln_kappa_l"] == pytest.approx(math.log(256))


@pytest.mark.parametrize(
    ("eps", "dW", "dU", "dV"), [(0.99, 1, 1, 1), (0.5, 1, 1, 2), (0.9, 2, 1, 1), (0.8, 1, 2, 3)]
)
def test_the_sizes_are_theorem_2_8_multiplied_out(eps, dW, dU, dV):
    got = ws_sizes(eps=eps, dW=dW, dU=dU, dV=dV)
    with decimal.localcontext(Emax=decimal.MAX_EMAX):
        eps, dU, dV, c, two = map(decimal.Decimal, (eps, dU, dV, got["n_cW"], 2))
        cube, grid, e = c.sqrt() ** c, dV.sqrt() ** dV, (1 / eps).ln()
        delta = eps ** ((1 + dV) * (1 + c)) / (2 ** (dV + c + 2) * grid * cube)
        n = (dU.sqrt() / delta) ** dU
        P, N = 2 * c.sqrt() / eps, 2 ** (c + 2) * dV.sqrt() * cube / eps ** (c + 1)
        H = n.sqrt() * grid * (2 ** (c + 2) * cube / eps ** (1 + c)) ** (dV + 1)
        on_alpha, on_x = (2 ** (c + 1) * cube).ln(), (2 ** (dV + 1) * grid).ln()
        K = {
            "l": c**2 * (c.ln() + e + two.ln()),
            "b": n**2 * (n.ln() + (dV + 1) * (c + 1) * e + on_x + (dV + 1) * on_alpha + two.ln()),
            "tau": dV**2 * (dV.ln() + (c + 1) * e + on_alpha + two.ln()),
        }
        kappa_b = n ** (n / 2 + 1) * (1 / eps) ** ((dV + 1) * (n + 1) * (c + 1))
        kappa_b *= (2 ** (dV + 2) * grid) ** (n + 1) * on_x.exp() ** ((dV + 1) * (n + 1))
        kappa_tau = dV ** (dV / 2 + 1) * (2 ** (c + 2) * cube / eps ** (c + 1)) ** (dV + 1)
        non_zeros = P**c * H**n * N**dV + P**c * K["l"] + H**n * K["b"] + N**dV * K["tau"]
        expected = {f"ln_{size}_{name}": K[name].ln() for size in "LK" for name in K} | {
            "ln_kappa_l": (c ** (c / 2 + 1) * (2 / eps) ** (c + 1)).ln(),
            "ln_ln_kappa_b": kappa_b.ln().ln(),
            "ln_kappa_tau": kappa_tau.ln(),
            "ln_ln_non_zeros": non_zeros.ln().ln(),
        }
    for key, value in expected.items():
        assert got[key] == pytest.approx(float(value), rel=1e-12), key


def test_the_sizes_stay_finite_where_the_number_of_sensors_does_not():
    sizes = ws_sizes(eps=0.01, dW=2, dU=2, dV=2)
    assert sizes["ln_n_cU"] > 1000 and all(map(math.isfinite, sizes.values()))


@pytest.mark.parametrize("a", [0.2, 0.7])
def test_the_fractional_constant_makes_the_integral_a_power_of_the_frequency(a):
    k, power = 1.7, -1 - 2 * a
    near = integrate.quad(lambda h: 2 * math.sin(k * h / 2) ** 2 * h**power, 0, 1)[0]
    far = 1 / (2 * a) - integrate.quad(lambda h: h**power, 1, np.inf, weight="cos", wvar=k)[0]
    result = fractional(d=1, a=a, k=k, x=0.4)
    assert 2 * result["c"] * (near + far) * math.cos(0.4 * k) == pytest.approx(result["on_cosine"])


@pytest.mark.parametrize("x", [0.3, 0.9])
def test_greens_function_inverts_the_second_derivative(x):
    a = 0.8

    def solve(u):
        return integrate.quad(lambda y: green(a=a, x=x, y=y)["kernel"] * u(y), 0, 1, points=[x, a])

    sine = (a / math.pi) ** 2 * math.sin(math.pi * x / a) * (x < a)
    assert solve(lambda y: math.sin(math.pi * y / a))[0] == pytest.approx(sine)
    assert solve(lambda y: 1)[0] == pytest.approx(green(a=a, x=x, y=0)["on_constant_one"])


@pytest.mark.parametrize(("nu", "t"), [(0.01, 1.5), (0.1, 0.7), (3.0, 0.4)])
def test_the_burgers_formula_solves_its_equation(nu, t):
    def z(dt=0.0, dx=0.0):
        return burgers_sine(nu=nu, t=t + dt, x=2.5 + dx)["value"]

    h = 1e-3
    z_t, z_x = (z(dt=h) - z(dt=-h)) / (2 * h), (z(dx=h) - z(dx=-h)) / (2 * h)
    z_xx = (z(dx=h) - 2 * z() + z(dx=-h)) / h**2
    assert z_t + z() * z_x == pytest.approx(nu * z_xx, abs=1e-5)
    assert z(dt=1e-7 - t) == pytest.approx(math.sin(2.5), abs=1e-5)
