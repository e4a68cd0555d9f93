import math

import pytest

from support import run

HEAT = {
    "name": "heat",
    "family": "heat-burgers",
    "settings": {
        "burgers_share": 0,
        "nu": [0.01, 0.04],
        "ood_nu": None,
        "inputs": {"modes": 1},
        "sensors": 4,
        "nodes": 4,
    },
    "n_alpha": 96,
    "n_u": 2,
    "n_validation": 32,
    "n_holdout": 256,
    "n_test": 256,
}
KERNEL = {
    "alpha_kernel": "gaussian",
    "u_kernel": "gaussian",
    "alpha_length": 4,
    "u_length": 4,
    "ridge": 0.1,
    "M": "estimated",
}
SKETCHED = {"name": "sketched-kernel", "settings": KERNEL | {"size": 24}}
DEEP = {"name": "deep-vvrkhs", "settings": {"width": 16, "hidden": 4, "lambda2": 1e-2}}


def having(entry, **settings):
    return entry | {"settings": entry.get("settings", {}) | settings}


@pytest.fixture
def bounds(tmp_path_factory):
    """The records of one bound, by name, for a model on the heat equation."""

    def compute(model, bound, card=(), **settings):
        suite = {
            "datasets": [HEAT | dict(card)],
            "models": [model],
            "bounds": [{"name": bound, "settings": settings}],
            "training": {"steps": 40},
        }
        (record,) = run(suite, tmp_path_factory.mktemp("out"))
        assert record.status == "ok", record.reason
        return {found.name.removeprefix(bound): found for found in record.bounds}

    return compute


def value(record):
    return 10**record.log10_value


@pytest.mark.parametrize("loss", ["squared", "huber", "epsilon_insensitive", "pinball"])
def test_the_sketch_bound_is_above_the_excess_over_a_planted_target(bounds, loss):
    found = bounds(having(SKETCHED, loss=loss), "sketch", {"noise": 0.02})
    main, planted, signs = found[""], found[":planted"], found[":rademacher"]
    assert (main.kind, main.quantity, main.measured) == ("certificate", "excess_risk", None)
    assert 0 < planted.measured_stderr < planted.measured < value(planted)
    assert not planted.own_model
    assert value(signs) / 2 < signs.measured < value(signs) + 3 * signs.measured_stderr
    assert value(found[":printed"]) > value(main)
    assert main.terms["norm"] <= main.terms["rho"] < 2**0.25 * main.terms["norm"]


def test_only_a_fit_that_misses_its_minimum_pays_a_gap(bounds):
    robust = having(SKETCHED, loss="epsilon_insensitive", ridge=30, size=4)
    converged = bounds(robust, "sketch", planted=False)[""].terms
    assert converged["train"] > converged["ridge"]
    assert converged["gap"] == 0
    squared = bounds(SKETCHED, "sketch", planted=False)[""].terms
    assert squared["gap"] == squared["train"] > 0


def test_an_unsatisfiable_sketch_loses_the_printed_certificate_only(bounds):
    found = bounds(having(SKETCHED, size=1), "sketch", planted=False)
    assert found[":printed"].terms["isometry_defect"] > 0.5
    assert (found[""].kind, found[":printed"].kind) == ("certificate", "diagnostic")
    full = bounds(having(SKETCHED, size=1000, sketch="nystrom"), "sketch", planted=False)
    assert full[":printed"].kind == "certificate"
    assert full[""].terms["e_S"] < 1e-9


def test_without_the_gram_matrix_the_bound_only_grows(bounds):
    checked, traced = (bounds(SKETCHED, "sketch", max_rows=rows) for rows in (1000, 0))
    assert ":printed" not in traced
    assert checked[""].terms["e_S"] < traced[""].terms["e_S"]


def test_a_radius_fixed_in_advance_is_free_but_must_hold_the_model(bounds):
    assert bounds(SKETCHED, "sketch", radius=1000, planted=False)[""].terms["cost"] == 0
    assert "above the `radius`" in bounds(SKETCHED, "sketch", radius=0.01)[""].reason


def test_a_linear_kernel_is_bounded_by_the_declared_ranges_and_not_by_the_sample(bounds):
    linear = having(SKETCHED, u_kernel="linear", standardise=False, u_length=1)
    sup = 0.79 * math.sqrt(2)  # of one mode with both coefficients within 0.79
    assert bounds(linear, "sketch")[""].terms["kappa"] == pytest.approx(1 + 4 * sup**2, rel=1e-3)


@pytest.mark.parametrize("bound", ["sketch", "perron-frobenius"])
def test_operators_count_and_choices_are_paid_for(bounds, bound):
    fixed = bounds(SKETCHED, bound, {"n_u": 8})[""].terms
    assert fixed["n"] == 96
    j = round(4 * math.log2(fixed["rho"]))
    assert fixed["cost"] == pytest.approx(math.log(2 * (j + 1) * (j + 2)))
    chosen = bounds(having(SKETCHED, u_kernel="auto"), bound)[""].terms
    j = round(4 * math.log2(chosen["rho"]))
    assert chosen["cost"] == pytest.approx(math.log(5 * 2 * (j + 1) * (j + 2)))


def test_inner_layers_that_saw_every_operator_give_only_a_diagnostic(bounds):
    (found,) = bounds(DEEP, "perron-frobenius").values()
    assert (found.kind, found.quantity) == ("diagnostic", "rademacher")
    assert any("inner_share" in line for line in found.assumptions)
    assert found.terms["eq16_printed"] == pytest.approx(value(found) / math.sqrt(96))
    (climbed,) = bounds(DEEP, "perron-frobenius", steps=10).values()
    assert 1.05 * found.measured < climbed.measured < value(climbed)


def test_frozen_inner_layers_give_a_certificate_on_the_other_operators(bounds):
    found = bounds(having(DEEP, inner_share=0.25), "perron-frobenius", {"n_alpha": 4096, "n_u": 1})
    main, signs = found[""], found[":rademacher"]
    assert (main.kind, main.loss, main.terms["n"]) == ("certificate", "clipped_rel_l2", 3072)
    more = bounds(having(DEEP, inner_share=0.25), "perron-frobenius", {"n_alpha": 12288, "n_u": 1})
    assert main.measured < value(main) and more[""].measured < value(more[""]) < 1
    assert 0.7 * value(signs) < signs.measured < value(signs) + 3 * signs.measured_stderr
    assert found[":eq14"].kind == "diagnostic"


def test_a_certificate_at_the_training_points_is_not_the_certified_error(tmp_path):
    """The machine is right on its three nodes, and far off between them."""
    suite = {
        "datasets": [HEAT | {"n_alpha": 32768, "n_u": 1, "n_x": 3}],
        "models": [having(SKETCHED, ridge=3, u_kernel="linear")],
        "bounds": ["perron-frobenius", "holdout"],
    }
    (record,) = run(suite, tmp_path)
    assert value(record.bounds[0]) < record.metrics["rel_l2"] < value(record.certificate)


def test_a_planted_target_does_not_stand_for_the_model_on_the_leaderboard(tmp_path):
    (record,) = run({"datasets": [HEAT], "models": [SKETCHED], "bounds": ["sketch"]}, tmp_path)
    assert "sketch:planted" in [bound.name for bound in record.bounds]
    assert record.paper_bound is None


@pytest.mark.parametrize("loss", ["rel_l2", "mse"])
def test_an_interpolant_gets_no_credit_for_its_training_error(bounds, loss):
    spiky = {"name": "kernel", "settings": KERNEL | {"u_length": 0.01, "ridge": 1e-9}}
    found = bounds(spiky, "perron-frobenius", loss=loss)[""]
    assert found.terms["train"] < 1e-3 * found.measured
    assert found.measured < found.terms["complexity"]


@pytest.mark.parametrize("bound", ["sketch", "perron-frobenius"])
def test_learned_features_need_operators_of_their_own(bounds, bound):
    settings = {"features": "network", "network_width": 8, "size": 16, "u_kernel": "gaussian"}
    model = {"name": "sketched-kernel", "settings": settings}
    assert "inner_share" in bounds(model, bound)[""].reason
    assert bounds(having(model, inner_share=0.25), bound)[""].terms["n"] == 72


@pytest.mark.parametrize("bound", ["sketch", "perron-frobenius"])
def test_scales_from_the_training_data_are_declined(bounds, bound):
    assert bounds(SKETCHED, bound, {"n_validation": 4})[""].status == "skipped"
