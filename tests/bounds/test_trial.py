"""The core checks the assumptions of every estimator, and refuses claims that break them."""

import math
from dataclasses import dataclass, replace

import pytest
import torch

from mnobench.api import (
    Activation,
    Bound,
    BoundEstimator,
    ClippedMSE,
    ClippedRelL2,
    Draw,
    Features,
    Measurement,
    Separable,
)
from mnobench_families.green import Green
from mnobench_models.deeponet import DeepONet, DeepONetModel
from support import SMALL, run, small_suite

TINY = {"width": 4, "rank": 2}


def bounds_of(tmp_path, bounds, *, model=None, family=None, card=None, estimator=None, **keys):
    """The bounds of one tiny DeepONet on `green`, or of variants of the two."""
    classes = {"net": model or DeepONet, "data": family or Green}
    suite = small_suite(
        datasets=[{"family": "data", **SMALL, **(card or {})}],
        models=[{"name": "net", "settings": TINY}],
        bounds=bounds,
        training={"steps": 3},
        **keys,
    )
    (record,) = run(suite, tmp_path, classes=classes | ({"probe": estimator} if estimator else {}))
    assert record.status == "ok", record.reason
    return {bound.name: bound for bound in record.bounds}


def architecture_of(model_class):
    @dataclass(frozen=True, kw_only=True)
    class Variant(DeepONet):
        def build(self, problem):
            return model_class(problem, self)

    return Variant


def estimator_of(function):
    @dataclass(frozen=True, kw_only=True)
    class Probe(BoundEstimator):
        def estimate(self, trial):
            fields = {"quantity": "risk", "loss": ClippedRelL2(), "kind": "certificate"}
            return Bound(**{"log10": 0.0} | fields | function(trial))

    return Probe


class HidesItsBias(DeepONetModel):
    def structure(self):
        self.bias.data.fill_(0.1)
        return replace(super().structure(), bias=None)


class HidesAnotherTerm(DeepONetModel):
    def forward(self, inputs):
        return super().forward(inputs) + 0.001 * inputs.alpha[:, None]


class ClipsItsInputs(DeepONetModel):
    """It agrees with its structure on every sample that the family draws."""

    def forward(self, inputs):
        sup = self.features.problem.u.sup
        return super().forward(replace(inputs, u=inputs.u.clamp(-sup, sup)))


class Steep(Activation):
    def __call__(self, z):
        return 100 * z.relu()


class OwnActivation(DeepONetModel):
    """Its structure evaluates correctly, but is named a ReLU network."""

    def __init__(self, problem, settings):
        super().__init__(problem, settings)
        self.branch.activation = Steep()


class Cubed(Features):
    def u(self, inputs):
        return super().u(inputs) ** 3


class OwnFeatures(DeepONetModel):
    """Its features exceed the bound that they inherit."""

    def __init__(self, problem, settings):
        super().__init__(problem, settings)
        self.features = Cubed(problem, frequencies=settings.frequencies)


class Memorises(DeepONetModel):
    """It agrees with its structure on all but the training samples, where it is perfect."""

    SEEN = Green().draw(Draw(n_alpha=SMALL["n_alpha"], n_u=SMALL["n_u"]))

    def forward(self, inputs):
        prediction = super().forward(inputs)
        if prediction.shape[2] != self.SEEN.y.shape[2]:
            return prediction
        same = (inputs.u[:, :, None] == self.SEEN.inputs.u.flatten(0, 1)).flatten(3).all(3)
        recalled = self.SEEN.y.flatten(0, 1)[same.int().argmax(2)]
        return torch.where(same.any(2)[..., None, None], recalled, prediction)


@pytest.mark.parametrize(
    "model", [HidesItsBias, HidesAnotherTerm, ClipsItsInputs, OwnActivation, OwnFeatures, Memorises]
)
def test_a_structure_that_disagrees_with_forward_is_refused(tmp_path, model):
    bounds = bounds_of(tmp_path, ["covering", "holdout"], model=architecture_of(model))
    assert (bounds["covering"].status, bounds["holdout"].status) == ("failed", "ok")
    assert "disagrees with its forward" in bounds["covering"].reason


def test_a_subclass_cannot_hide_terms_in_its_own_evaluate(tmp_path):
    class Extended(Separable):
        def evaluate(self, inputs):
            return super().evaluate(inputs) + 0.001 * inputs.alpha[:, None]

    class Hides(HidesAnotherTerm):
        def structure(self):
            return Extended(**vars(super().structure()))

    bounds = bounds_of(tmp_path, ["covering"], model=architecture_of(Hides))
    assert "disagrees with its forward" in bounds["covering"].reason


def test_scales_fitted_to_the_training_data_are_refused(tmp_path):
    @dataclass(frozen=True, kw_only=True)
    class Rescales(DeepONet):
        def fit(self, model, training):
            model.features.calibrate(training.samples)

    bound = bounds_of(tmp_path / "a", ["covering"], model=Rescales)["covering"]
    assert bound.status == "skipped" and "fitting changed" in bound.reason
    bound = bounds_of(tmp_path / "b", ["covering"], card={"n_validation": 4})["covering"]
    assert bound.status == "skipped" and "16 or more" in bound.reason


def test_scales_are_checked_however_small_their_units(tmp_path):
    @dataclass(frozen=True, kw_only=True)
    class Rescales(DeepONet):
        def fit(self, model, training):
            model.features.calibrate(replace(training.validation, y=training.samples.y))

    card = {"settings": {"inputs": {"amplitude": 1e-9}}}
    bound = bounds_of(tmp_path, ["covering"], model=Rescales, card=card)["covering"]
    assert bound.status == "skipped" and "fitting changed" in bound.reason


def test_a_shifted_test_split_gets_no_certificate(tmp_path):
    @dataclass(frozen=True, kw_only=True)
    class Shifted(Green):
        def test_shift(self):
            return "the test is on longer rods"

    bounds = bounds_of(tmp_path, ["holdout", "covering", "pac-bayes"], family=Shifted)
    assert {b.reason for b in bounds.values()} == {"the test is on longer rods"}


@pytest.mark.parametrize("card", [{"n_x": 4}, {"points": "iid"}])
def test_a_bound_that_holds_nothing_out_is_about_the_training_points(tmp_path, card):
    names, silent = ["probe", "covering", "holdout"], estimator_of(lambda _: {})
    bounds = bounds_of(tmp_path, names, card=card, estimator=silent)
    losses = ["clipped_rel_l2@train", "clipped_mse@train", "clipped_rel_l2"]
    assert [bounds[name].loss for name in names] == losses
    assert any("training points" in line for line in bounds["covering"].assumptions)


def test_dependent_operators_get_no_certificate(tmp_path):
    @dataclass(frozen=True, kw_only=True)
    class Chain(Green):
        def problem(self):
            return replace(super().problem(), iid_operators=False, scope="they form a chain")

    names, careless = ["holdout", "covering", "pac-bayes", "probe"], estimator_of(lambda _: {})
    bounds = bounds_of(tmp_path, names, family=Chain, estimator=careless)
    assert {(b.status, b.reason) for b in bounds.values()} == {("skipped", "they form a chain")}


def repeating_the_training_data_in(split):
    @dataclass(frozen=True, kw_only=True)
    class Leaks(Green):
        def draw(self, request):
            return super().draw(
                replace(request, split="train") if request.split == split else request
            )

    return Leaks


def test_training_operators_are_not_held_out(tmp_path):
    family = repeating_the_training_data_in("holdout")
    bound = bounds_of(tmp_path, ["holdout"], family=family)["holdout"]
    assert bound.holdout_operators == SMALL["n_holdout"] - SMALL["n_alpha"]


def test_a_prior_needs_validation_samples_apart_from_the_training_ones(tmp_path):
    family = repeating_the_training_data_in("validation")
    bound = bounds_of(tmp_path, ["pac-bayes"], family=family)["pac-bayes"]
    assert bound.status == "skipped" and "apart from" in bound.reason


def test_points_beyond_the_domain_void_the_bound_on_the_features(tmp_path):
    @dataclass(frozen=True, kw_only=True)
    class Strays(Green):
        def draw(self, request):
            samples = super().draw(request)
            return replace(samples, inputs=replace(samples.inputs, x=samples.inputs.x * 2))

    assert (
        "within the extent" in bounds_of(tmp_path, ["covering"], family=Strays)["covering"].reason
    )


def test_a_search_over_settings_is_paid_for_or_refused(tmp_path):
    probe = estimator_of(lambda trial: {"terms": {"cost": trial.structure(Separable).cost}})
    bounds = bounds_of(tmp_path, ["probe", "pac-bayes"], estimator=probe, trials=3)
    assert bounds["probe"].terms["cost"] == pytest.approx(math.log(3))
    assert bounds["pac-bayes"].status == "skipped"


@pytest.mark.parametrize("card", [{"noise": 0.1}, {"outliers": 0.25, "outlier_size": 0.2}])
def test_estimators_see_noise_only_in_the_training_targets(tmp_path, card):
    def look(trial):
        noise = (trial.train.y - trial.clean_train.y).std().item()
        return {"terms": {"noise": noise, "end": trial.holdout(5).y[:, :, -1].abs().max().item()}}

    bound = bounds_of(tmp_path, ["probe"], estimator=estimator_of(look), card=card)
    assert bound["probe"].terms == pytest.approx({"noise": 0.1, "end": 0}, abs=0.005)
    assert bound["probe"].holdout_operators == 5


def test_the_core_measures_the_risk_of_the_subject_whatever_the_estimator_says(tmp_path):
    class Zero(torch.nn.Module):
        def forward(self, inputs):
            return torch.zeros(*inputs.u.shape[:2], inputs.x.shape[2], 1)

    claim = {"log10": 700.0, "subject": Zero(), "measurement": Measurement(value=9, stderr=0)}
    bound = bounds_of(tmp_path, ["probe"], estimator=estimator_of(lambda _: claim))["probe"]
    assert (bound.measured, bound.log10_tightness) == (1, 700)
    assert bound.vacuous and not bound.own_model


@pytest.mark.parametrize(
    ("claim", "reason"),
    [
        ({"log10": math.inf}, "not finite"),
        ({"terms": {"a": math.nan}}, "not finite"),
        ({"loss": ClippedMSE(beta=1e-6)}, "left its range"),
    ],
)
def test_a_claim_that_cannot_be_right_fails(tmp_path, claim, reason):
    bound = bounds_of(tmp_path, ["probe"], estimator=estimator_of(lambda _: claim))["probe"]
    assert bound.status == "failed" and reason in bound.reason
