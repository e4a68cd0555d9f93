"""The covers pay for the non-zero parameters, for their places, and for having counted them."""

import itertools
import json
import math
from dataclasses import dataclass

import numpy as np
import pytest
import torch

from mnobench import load_model
from mnobench_bounds.formulas.covers import param_cover, ws_gap, ws_theorem
from mnobench_bounds.formulas.logs import grid_round
from mnobench_bounds.formulas.printed import ScalarClass, ws_network, ws_product
from mnobench_families.green import Green
from mnobench_models.mno import MNO
from support import SMALL, run, small_suite

FAMILY = {"sensors": 3, "nodes": 5}
BETA, N = Green(**FAMILY).problem().v.sup, SMALL["n_alpha"]
RATE = 5.03 * BETA**2 / N
SHAPE = {"width": 4, "P": 2, "H": 3, "frequencies": 0}


@dataclass(frozen=True, kw_only=True)
class Ones(MNO):
    """Zeros everywhere, but for ones in the branch."""

    ones: bool = True

    def fit(self, model, training):
        for parameter in model.parameters():
            parameter.data.zero_()
        if self.ones:
            branch = model.branch
            branch.inner[0].weight.data[0, :2] = branch.inner[1].bias.data[0] = 1
            branch.head.weight.data[0, :3] = 1
            branch.head.weight.data[1, :2] = branch.head.bias.data[1] = 1
            branch.skip.weight.data[1:, 0] = 1


def covers(tmp_path, model, **settings):
    """The trained model's structure, and its bounds by name."""
    suite = small_suite(
        datasets=[{"name": "green", "settings": FAMILY, **SMALL}],
        models=[{"name": model, "settings": SHAPE | settings}],
        bounds=["covering", "covering-printed"],
    )
    (record,) = run(suite, tmp_path, classes={"ones": Ones})
    assert not record.failed, [record.reason, *(bound.reason for bound in record.bounds)]
    structure = load_model(record.model_path).model.structure()
    return structure, {bound.name: bound for bound in record.bounds}


@pytest.mark.parametrize("k", range(4))
def test_the_cover_has_the_size_of_a_list_that_comes_within_eta_of_every_sparse_map(k):
    """For w z + b on the square +-2, whose sup norm is 2 |w|_1 + |b|."""
    kappa, eta, spread = 1.5, 0.9, np.array([2, 2, 1])
    points = math.floor(kappa * spread.sum() / eta) + 1
    grid = kappa * ((2 * np.arange(points) + 1) / points - 1)
    supports = [list(places) for places in itertools.combinations(range(3), k)]
    members = np.zeros((len(supports), points**k, 3))
    for member, places in zip(members, supports, strict=True):
        member[:, places] = list(itertools.product(grid, repeat=k))
    members = members.reshape(-1, 3)

    rng = np.random.default_rng(0)
    for _ in range(200):
        kept = rng.permutation(3) < rng.integers(k + 1)
        parameters = rng.uniform(-2, 2, 3).clip(-kappa, kappa) * kept
        assert (abs(members - parameters) @ spread).min() <= eta
    got = param_cover(widths=[[2, 1]], X=[2], kappa=kappa, terms=1, eta=eta, k=k)
    assert math.exp(got["ln_cover"]) == pytest.approx(len(members))


@pytest.mark.parametrize("strict", [None, {"K": 12}])
def test_covering_is_its_closed_form_at_the_counted_k(tmp_path, strict):
    model, bounds = covers(tmp_path, "mno", strict=strict)
    values = torch.cat([tensor.flatten() for tensor in model.tensors()]).tolist()
    D, k, terms = len(values), len(values) - values.count(0), bounds["covering"].terms
    assert (terms["D"], terms["k"]) == (D, k)
    assert k > 12 and (k < D if strict else k == D)

    kappa = grid_round(value=max(1, *map(abs, values)))
    cost, eta = kappa["cost"] + math.log(D + 1), RATE * k / 3
    grid = math.floor(kappa["rounded"] * math.exp(terms["ln_Lambda"]) * 4 * BETA / eta) + 1
    nats = math.log(math.comb(D, k) * grid**k) + cost + math.log(20)
    assert terms["cost"] == pytest.approx(cost)
    expected = terms["train"] + 3 * eta + RATE * nats
    assert 10 ** bounds["covering"].log10_value == pytest.approx(expected, rel=1e-9)

    shared = {"D": D, "k": k, "beta": BETA, "n_alpha": N}
    shared["ln_kappa_Lambda"] = terms["ln_kappa"] + terms["ln_Lambda"]
    gap = ws_gap(**shared, train_mse=terms["train"] / 2, cost=cost)
    floor = ws_theorem(**shared, sigma=0, eps=0, n_u=4, n_x=5)["repaired"]
    assert gap["high_probability"] == pytest.approx(expected)
    assert 10 ** bounds["covering:expectation"].log10_value == pytest.approx(gap["expectation"])
    assert 10 ** bounds["covering:floor"].log10_value == pytest.approx(floor)


def test_the_printed_cover_is_proposition_3_1_at_the_budget_of_a_pruned_model(tmp_path):
    model, bounds = covers(tmp_path, "mno", strict={"K": 12})
    terms = bounds["covering-printed"].terms
    assert (terms["K_alpha"], terms["K_u"], terms["K_x"]) == (12, 12, 12)

    classes = {
        name: ScalarClass(L=3, p=4, K=12, kappa=1, X=model.features.sup(reads) * (1 + 1e-5))
        for name, reads in {"l": "alpha", "b": "u", "tau": "x"}.items()
    }
    eta = RATE * 2 * 6 * 6 * (1 + 3 * 12) / 3
    scaled = eta / (4 * BETA * model.features.output_scale)
    ln_cover = ws_product(**classes, I=1, P=2, H=6, N=6, eta=scaled)["ln_cover_printed"]
    cost = 3 * (grid_round(value=1)["cost"] + math.log(3 * (4**2 + 4) + 1))
    assert (terms["cost"], terms["resolution"]) == pytest.approx((cost, 3 * eta))
    assert terms["complexity"] == pytest.approx(RATE * (ln_cover + cost + math.log(20)), rel=1e-9)


def test_K_takes_the_fullest_output_with_its_bias_and_skip(tmp_path):
    _, bounds = covers(tmp_path, "ones")
    terms = bounds["covering-printed"].terms
    assert (terms["K_alpha"], terms["K_u"], terms["K_x"]) == (0, 3 + 4, 0)
    assert bounds["covering"].terms["k"] == 3 + 3 + 3 + 5


def test_a_model_of_zeros_is_one_function_that_still_pays_for_its_count(tmp_path):
    _, bounds = covers(tmp_path, "ones", ones=False)
    terms = bounds["covering"].terms
    assert terms["k"] == 0 and {bound.status for bound in bounds.values()} == {"ok"}
    assert terms["complexity"] == pytest.approx(RATE * math.log(4 * (terms["D"] + 1) * 20))
    assert ws_network(L=2, p=3, K=0, kappa=1, X=1, eta=0.1)["ln_cover"] == 0


@pytest.mark.parametrize(("k", "message"), [(4, "k: expected at most D = 3"), (-1, "k: expected")])
def test_a_count_that_cannot_be_is_refused(cli, k, message):
    inputs = {"D": 3, "k": k, "ln_kappa_Lambda": 1, "beta": 1, "n_alpha": 9, "train_mse": 0}
    status, _, errors = cli("theory", "ws_gap", "--inputs", json.dumps(inputs))
    assert status == 2 and message in errors
