import math
from dataclasses import dataclass
from functools import partial

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mnobench import InputError, load_model
from mnobench.api import ClippedMSE, ClippedRelL2, Draw, LayerStack, Separable
from mnobench.registry import Registry
from mnobench.suite.plan import make_plan
from mnobench_bounds.formulas.koopman import koopman_lemma
from mnobench_bounds.formulas.norms import norm_baselines
from mnobench_bounds.koopman import _keep_row_sums, _keep_spectra
from mnobench_bounds.norms import _keep_frobenius, _keep_spectral
from mnobench_bounds.signs import matrices, measure_complexity
from mnobench_families.green import Green
from mnobench_models.deeponet import DeepONet
from mnobench_models.mlp import Perceptron
from support import SMALL, fit, run, small_suite

FAMILY = {"sensors": 3, "nodes": 5}
GREEN = Green(**FAMILY)
STEP = math.log(2) / 4
PRODUCT = {"holdout", "pac-bayes", "covering", "covering-printed"}
PLAIN = {"holdout", "pac-bayes", "spectral"}
ALL = sorted({*PRODUCT, *PLAIN, "koopman", "koopman-split", "frobenius"})


def cell(tmp_path, model, bounds, settings=None, classes=None, **card):
    """One model's record on a small Poisson family, and its bounds by name."""
    suite = small_suite(
        datasets=[{"name": "green", "settings": FAMILY, **SMALL, **card}],
        models=[{"name": model, "settings": settings or {}}],
        bounds=bounds,
    )
    (record,) = run(suite, tmp_path, classes=classes)
    assert not record.failed, [record.reason, *(bound.reason for bound in record.bounds)]
    return record, {bound.name: bound for bound in record.bounds}


def structure(record, kind):
    model = load_model(record.model_path).model
    return next(s for s in model.structures() if isinstance(s, kind))


@pytest.mark.parametrize(
    ("model", "settings", "applicable"),
    [
        ("mean", {}, {"holdout", "pac-bayes"}),
        ("mno", {"width": 4}, PRODUCT),
        ("separable", {"width": 4}, PRODUCT),
        ("deeponet", {"width": 4}, PRODUCT),
        ("mlp", {"width": 6, "activation": "relu"}, PLAIN | {"koopman-split", "frobenius"}),
        ("mlp", {"width": 6, "activation": "gelu"}, PLAIN | {"koopman-split"}),
        ("koopman", {"width": 6}, PLAIN | {"koopman"}),
        ("koopman", {"width": 6, "head": "linear"}, PLAIN | {"koopman-split"}),
    ],
)
def test_each_model_gets_the_bounds_that_fit_it(tmp_path, model, settings, applicable):
    _, bounds = cell(tmp_path, model, ALL, settings)
    assert {name for name in ALL if bounds[name].status == "ok"} == applicable
    for bound in bounds.values():
        if bound.status == "skipped":
            assert bound.reason.startswith("needs")
        elif bound.kind == "calculator":
            assert bound.measured is None
        else:
            assert bound.log10_tightness > 0 and bound.measured_stderr > 0
            assert bound.dominant in bound.terms and bound.assumptions


def test_holdout_counts_operators_and_a_floor_makes_it_another_loss(tmp_path):
    floored = {"name": "floored", "bound": "holdout", "settings": {"floor": 10, "n_alpha": 256}}
    record, bounds = cell(tmp_path, "mean", [floored, "holdout"])
    assert (bounds["holdout"].terms["n"], bounds["floored"].holdout_operators) == (64, 256)
    assert bounds["floored"].log10_value < -1 < bounds["holdout"].log10_value
    assert record.certificate.name == "holdout"


def test_covering_counts_operators_and_bounds_the_slope_of_the_scaled_model(tmp_path):
    settings = {"width": 3, "rank": 2, "depth": 1, "trunk_depth": 0, "frequencies": 0}
    record, bounds = cell(tmp_path, "deeponet", ["covering", "covering-printed"], settings)
    terms, model = bounds["covering"].terms, structure(record, Separable)
    assert (terms["n"], terms["D"]) == (16, record.parameters)
    assert max(tensor.abs().max() for tensor in model.tensors()) <= math.exp(terms["ln_kappa"])

    # The steepest member of the class, on the largest features, before any clipping.
    for tensor in model.tensors():
        tensor.data.fill_(math.exp(terms["ln_kappa"]))
    branch, trunk = (factor.layers for factor in model.factors)
    largest = torch.full((4,), model.features.sup("alpha", "u"))
    output = model.features.output_scale * (branch(largest) @ trunk(torch.ones(1)) + model.bias)
    slope = sum(g.abs().sum() for g in torch.autograd.grad(output, model.tensors())).item()
    assert slope <= math.exp(terms["ln_Lambda"]) <= 2 * slope

    names = ["covering", "covering-printed:recount", "covering-printed"]
    assert sorted(names, key=lambda name: bounds[name].log10_value) == names
    printed = bounds["covering-printed"].terms
    for part in ("out_alpha_u", "lip_alpha_u", "out_x", "lip_x"):
        assert 0 < printed[f"reached_{part}"] <= math.exp(printed[f"ln_{part}"])


def test_the_printed_cover_takes_an_mno_as_P_by_PH_by_PH_products(tmp_path):
    linear = {"depth": 0, "alpha_depth": 0, "trunk_depth": 0, "frequencies": 0}
    _, bounds = cell(tmp_path, "mno", ["covering-printed"], {"P": 2, "H": 3} | linear)
    products, each = 2 * 6 * 6, (1 + 1, 3 + 1, 1 + 1)
    assert bounds["covering-printed"].terms["D"] == products * (1 + sum(each)) + 1
    assert bounds["covering-printed:recount"].terms["D"] == products + 2 * 2 + 6 * 4 + 6 * 2 + 1


def test_koopman_is_the_formula_at_the_trained_weights_rounded_up(tmp_path):
    record, bounds = cell(tmp_path, "koopman", ["koopman"], {"width": 5, "activation": "sine"})
    stack = structure(record, LayerStack)
    expected = koopman_lemma(
        Ws=[W.tolist() for W in stack.layers.weights],
        head=stack.window.matrix.tolist(),
        r=stack.window.radius,
        activation="sine",
        a=stack.layers.activation.a,
        n=16,
    )["ln_rademacher"]
    rademacher, terms = bounds["koopman:rademacher"].log10_value, bounds["koopman"].terms
    assert 0 <= rademacher * math.log(10) - expected < STEP
    assert terms["log10_complexity"] == pytest.approx(rademacher + math.log10(8**0.5 * terms["J"]))
    beta, scale = GREEN.problem().v.sup, stack.features.output_scale
    assert terms["J"] == pytest.approx(4 * beta * scale / math.sqrt(5))


def test_norm_bounds_take_one_function_of_each_operator(tmp_path):
    record, bounds = cell(tmp_path, "mlp", ["frobenius", "spectral"], {"width": 5, "depth": 1})
    stack, inputs = structure(record, LayerStack), GREEN.draw(Draw(n_alpha=16, n_u=4)).inputs
    B = 4 * GREEN.problem().v.sup ** 2
    expected = norm_baselines(
        Ws=[W.tolist() for W in stack.layers.weights],
        bs=[b.tolist() for b in stack.layers.biases],
        sum_sq_inputs=stack.features.alpha_u(inputs).square().sum().item() / 4,
        n=16,
        J=bounds["spectral"].terms["J"] / B,
    )
    got = {
        n: bounds[f"{n}:rademacher"].log10_value * math.log(10) for n in ("frobenius", "spectral")
    }
    assert 0 <= got["frobenius"] - expected["ln_frobenius"] < STEP
    assert 0 <= got["spectral"] - math.log(B) - expected["ln_spectral"] < 2 * STEP


def test_points_that_crowd_around_a_node_make_the_loss_steeper(tmp_path):
    bound = {"name": "frobenius", "settings": {"draws": 0, "loss": "rel_l2", "floor": 1}}
    slopes = {}
    for name, card in {"nodes": {}, "single": {"points": "iid", "n_x": 1, "n_alpha": 256}}.items():
        record, bounds = cell(tmp_path / name, "mlp", [bound], {"depth": 0}, **card)
        scale = structure(record, LayerStack).features.output_scale
        slopes[name] = bounds["frobenius"].terms["J"] / scale
        assert bounds["frobenius:rademacher"].measured is None
    assert slopes == pytest.approx({"nodes": 1 / math.sqrt(5), "single": 1}, rel=0.01)


@pytest.mark.parametrize("loss", [ClippedMSE(beta=1), ClippedRelL2(), ClippedRelL2(floor=0.9)])
@given(seed=st.integers(0, 999), spread=st.sampled_from([0.01, 0.3, 3]))
def test_a_loss_keeps_its_range_and_slope(loss, seed, spread):
    torch.manual_seed(seed)
    y = torch.rand(8, 2, 3, 2, dtype=torch.float64) * 2 - 1
    first, second = y + spread * torch.randn(2, *y.shape)
    distance = (first - second).square().mean((2, 3)).sqrt()
    assert loss(first, y).min() >= 0 and loss(first, y).max() <= loss.ceiling
    assert ((loss(first, y) - loss(second, y)).abs() <= loss.lipschitz(y) * distance).all()


def test_a_prediction_that_is_not_a_number_has_the_worst_relative_error():
    y = torch.tensor([0.0, 0, 1, 1]).view(4, 1, 1, 1)
    prediction = torch.tensor([0, 1e-9, math.nan, math.inf]).view(4, 1, 1, 1)
    assert ClippedRelL2()(prediction, y).flatten().tolist() == [0, 1, 1, 1]


def test_fitting_signs_finds_the_exact_complexity_of_a_ball_of_affine_maps():
    (stack,) = fit(Perceptron(depth=0), GREEN, steps=2).structures()
    samples = GREEN.draw(Draw(n_alpha=32, n_u=1))
    z = torch.column_stack([stack.features.alpha_u(samples.inputs)[:, 0], torch.ones(32)])
    signs = torch.randint(2, (4000, 5, 32), generator=torch.Generator().manual_seed(0)) * 2.0 - 1
    exact = (matrices(stack)[0].norm() * (signs @ z).norm(dim=(1, 2)).mean() / 32).item()
    got = measure_complexity(stack, samples, _keep_frobenius, loss=None, draws=60, steps=10, seed=0)
    assert abs(got.value - exact) < 3 * got.stderr < 0.15 * exact


def _with_constant(A):
    return torch.cat([A, torch.eye(A.shape[1])[-1:]])


@pytest.mark.parametrize(
    ("project", "norms"),
    [
        (_keep_frobenius, lambda A: [A.norm()]),
        (partial(_keep_spectral, 0), lambda A: [A.svd().S[0], A.norm(dim=1).sum()]),
        (partial(_keep_spectral, 1), lambda A: [_with_constant(A).svd().S[0], A.norm(dim=1).sum()]),
        (partial(_keep_spectra, 1), lambda A: [A[:, :-1].svd().S[0], 1 / A[:, :-1].svd().S.prod()]),
        (
            partial(_keep_row_sums, 0),
            lambda A: [A[:, :-1].abs().sum(1).max(), A[:, -1].abs().max()],
        ),
    ],
)
@given(seed=st.integers(0, 999), size=st.sampled_from([0.1, 1, 10]))
def test_projections_stay_within_the_norms_of_the_trained_layer(project, norms, seed, size):
    torch.manual_seed(seed)
    trained, other = torch.randn(4, 4).double(), size * torch.randn(4, 4).double()
    pairs = zip(norms(project(0, other, trained)), norms(trained), strict=True)
    assert all(got <= limit * (1 + 1e-6) for got, limit in pairs)


@dataclass(frozen=True, kw_only=True)
class Undertrained(DeepONet):
    """A good fit whose offset is then knocked aside."""

    from_scratch = True

    def fit(self, model, training):
        super().fit(model, training)
        model.bias.data += 0.3


def test_the_posterior_mends_a_poor_prior_and_pays_for_it(tmp_path):
    suite = small_suite(
        datasets=[{"name": "green", **SMALL, "n_alpha": 2048, "n_u": 1, "n_test": 512}],
        models=[{"name": "off", "settings": {"width": 16, "rank": 8, "depth": 1}}],
        bounds=[{"name": "pac-bayes", "settings": {"sigma0": [0.01, 0.3]}}],
        training={"steps": 100},
    )
    first, again = (
        run(suite, tmp_path, classes={"off": Undertrained}, cache=False)[0] for _ in range(2)
    )
    (bound,) = first.bounds
    assert bound.measured < 10**bound.log10_value < bound.terms["prior_loss"]
    assert bound.terms["KL"] > 1 and bound.terms["sigma0"] == 0.3
    assert (bound.terms["n"], bound.holdout_operators, first.certificate) == (1024, 0, None)
    assert again.bounds == first.bounds


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("koopman", {"draws": 1}),
        ("spectral", {"floor": 0.1}),
        ("pac-bayes", {"sigma0": []}),
        ("pac-bayes", {"prior_share": 0}),
    ],
)
def test_settings_that_make_no_sense_are_refused(name, settings):
    suite = small_suite(bounds=[{"name": name, "settings": settings}])
    with pytest.raises(InputError, match=next(iter(settings))):
        make_plan(suite, Registry.installed())
