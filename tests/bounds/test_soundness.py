"""Certificates fail no more often than delta, on a family whose true risk is a finite sum."""

import math
from dataclasses import dataclass, replace

import pytest
import torch
from scipy.optimize import minimize

from mnobench.api import (
    MLP,
    Architecture,
    Axis,
    Bound,
    ClippedRelL2,
    Factor,
    Features,
    GeneratedFamily,
    Inputs,
    LayerStack,
    Model,
    Problem,
    Range,
    Samples,
    Separable,
    SketchedExpansion,
    Space,
)
from mnobench.isolation import isolated
from mnobench.registry import Registry
from mnobench.scoring.trial import BoundView
from mnobench.suite.plan import make_plan
from mnobench_bounds.formulas.means import Sample
from support import plugin

DELTA, RARE, POINTS = 0.1, 0.1, 4


@dataclass(frozen=True, kw_only=True)
class Coins(GeneratedFamily):
    """y = u at every point, but -u for rare operators or, if not `shared`, for rare inputs."""

    shared: bool = True

    def problem(self):
        return Problem(
            alpha=Space.vector(Range(name="rare", low=0, high=1)),
            u=Space.vector(Range(name="u", low=0.5, high=1)),
            v=Space.on_grid([Axis()], [POINTS], sup=1.0),
        )

    def sample_alpha(self, rng, *, ood):
        return (rng.uniform(1, 1) < RARE).double()

    def sample_u(self, rng):
        return 1 - (rng.uniform(1, 1) < (0.5 if self.shared else RARE)).double() / 2

    def solve(self, alpha, u, x):
        rare = alpha[:, None] == 1 if self.shared else u == 0.5
        return torch.where(rare, -u, u).expand(-1, -1, x.shape[2], -1)

    def population(self, trial):
        """All four samples, and their probabilities."""
        alpha, u = torch.cartesian_prod(torch.tensor([0, 1.0]), torch.tensor([1, 0.5])).T
        inputs = Inputs(alpha=alpha.view(4, 1, 1), u=u.view(4, 1, 1, 1), x=trial.train.inputs.x)
        y = self.solve(inputs.alpha, inputs.u, inputs.x)
        rare = torch.tensor([1 - RARE, RARE], dtype=torch.float64)
        shares = rare.kron(rare * 0 + 0.5 if self.shared else rare)
        return Samples(inputs=inputs, y=y, ids=torch.zeros(4, 1)), shares

    def true_risk(self, trial, model, loss):
        samples, shares = self.population(trial)
        return (shares @ trial.losses(model, samples, loss)).item()

    def least_risk(self, trial, loss, rho):
        """The least risk of a function of norm at most rho. The best one is constant in x."""
        (samples, shares), model = self.population(trial), trial.structure(SketchedExpansion)
        z, y = model.embed(samples.inputs)[:, 0], model.features.target(samples.y.double())
        root = torch.linalg.cholesky(model.last.kernel(z, z)) * rho / math.sqrt(POINTS)

        def risk(w):
            return (shares @ loss.convex(root @ torch.from_numpy(w) - y[:, 0, 0, 0])).item()

        ball = {"type": "ineq", "fun": lambda w: 1 - w @ w}
        return minimize(risk, [0.0] * 4, constraints=ball, tol=1e-9).fun


class AffineModel(Model):
    def __init__(self, problem):
        super().__init__()
        self.features, self.network = Features(problem), MLP([2, 1])

    def forward(self, inputs):
        value = self.features.output(self.network(self.features.alpha_u(inputs)))
        return value[:, :, None].expand(-1, -1, inputs.x.shape[2], -1)

    def structures(self):
        layers = self.network.layers()
        yield Separable(features=self.features, factors=(Factor(reads="alpha_u", layers=layers),))
        weight, bias = layers.weights[0].expand(POINTS, 2), layers.biases[0].expand(POINTS)
        layers = replace(layers, weights=(weight,), biases=(bias,))
        yield LayerStack(features=self.features, layers=layers)


@dataclass(frozen=True, kw_only=True)
class LeastSquares(Architecture):
    """It fits a few operators exactly, so its training error is far below its risk."""

    from_scratch = True

    def build(self, problem):
        return AffineModel(problem)

    def fit(self, model, training):
        z = model.features.alpha_u(training.samples.inputs).flatten(0, 1).double()
        y = model.features.target(training.samples.y)[:, :, 0, 0].flatten().double()
        solution = torch.column_stack([z, torch.ones_like(y)]).pinverse(1e-6) @ y
        model.network.head.weight.data[0], model.network.head.bias.data[0] = solution.split(2)


class WideModel(AffineModel):
    def __init__(self, problem):
        super().__init__(problem)
        self.network = MLP([2, 64, 1], "relu")

    def structures(self):
        factor = Factor(reads="alpha_u", layers=self.network.layers())
        yield Separable(features=self.features, factors=(factor,))


@dataclass(frozen=True, kw_only=True)
class Pruned(LeastSquares):
    """The least-squares fit without its small coefficients, written as relu(z) - relu(-z)."""

    def build(self, problem):
        return WideModel(problem)

    def fit(self, model, training):
        affine = AffineModel(model.features.problem)
        affine.features = model.features
        super().fit(affine, training)
        for parameter in affine.parameters():
            parameter.data *= parameter.abs() > 0.2
        for parameter in model.parameters():
            parameter.data.zero_()
        (hidden,), head, signs = model.network.inner, model.network.head, torch.tensor([1.0, -1])
        hidden.weight.data[:2] = signs[:, None] * affine.network.head.weight.data
        head.weight.data[0, :2], head.bias.data = signs, affine.network.head.bias.data


class CountsPoints:
    """A trial that wrongly presents every point of every function as an independent operator."""

    def __init__(self, trial):
        self._trial = trial

    def __getattr__(self, name):
        found = getattr(self._trial, name)
        if name in ("train", "clean_train"):
            return found[torch.arange(len(found)).repeat(found.y.shape[1] * POINTS)]
        return found


def estimate(name, options, trial):
    """The bound of a shipped estimator, or of a wrong version of it that counts points."""
    if name == "holdout-of-points":
        loss = ClippedRelL2()
        losses = trial.losses(trial.model, trial.holdout(), loss).repeat(POINTS * 16)
        limit = Sample.of(losses).betting(trial.delta)
        return Bound(log10=math.log10(limit), quantity="risk", loss=loss, kind="certificate")
    estimator = REGISTRY.find("bound", name.removesuffix("-of-points")).load()(**options)
    with isolated(trial.seed):
        return estimator.estimate(CountsPoints(trial) if name.endswith("-of-points") else trial)


REGISTRY = Registry.installed()
REGISTRY.add(plugin(coins=Coins, pruned=Pruned, **{"least-squares": LeastSquares}), package="tests")
UNMEASURED = {"draws": 0}
CERTIFICATES = {
    "betting": ("holdout", {}),
    "kl": ("holdout", {"method": "kl"}),
    "bernstein": ("holdout", {"method": "bernstein"}),
    "pac-bayes": ("pac-bayes", {"directions": 2, "sigma0": (0.3,)}),
    "covering": ("covering", {}),
    "covering-printed": ("covering-printed", {}),
    "koopman-split": ("koopman-split", UNMEASURED),
    "frobenius": ("frobenius", UNMEASURED),
    "spectral": ("spectral", UNMEASURED),
}
WRONG = {name: (name, {}) for name in ("holdout-of-points", "covering-of-points")}


def outcomes(trained, bounds, *, seeds, shared, model="least-squares", **sizes):
    """For each bound, the shares of the seeds on which it fails, and on which it is vacuous."""
    card = {"family": "coins", "settings": {"shared": shared}, "n_validation": 16, **sizes}
    (cell,) = make_plan({"datasets": [card], "models": [model], "bounds": []}, REGISTRY).cells
    family = Coins(shared=shared)
    failed, vacuous = dict.fromkeys(bounds, 0), dict.fromkeys(bounds, 0)
    for seed in range(seeds):
        fitted = trained(cell, seed)
        trial = BoundView(fitted, fitted.dataset, DELTA)
        for label, (name, options) in bounds.items():
            bound = estimate(name, options, trial)
            assert bound.kind == "certificate"
            truth = family.true_risk(trial, bound.subject or trial.model, bound.loss)
            if bound.quantity == "excess_risk":
                truth -= family.least_risk(trial, bound.loss, bound.terms["rho"])
            failed[label] += 10**bound.log10 < truth
            vacuous[label] += bound.log10 >= math.log10(bound.loss.ceiling) - 1e-9
    return [{label: n / seeds for label, n in counts.items()} for counts in (failed, vacuous)]


@pytest.mark.parametrize("seeds", [30, pytest.param(300, marks=pytest.mark.slow)])
def test_when_an_operators_inputs_share_their_error_only_counting_operators_is_sound(
    trained, seeds
):
    sizes = {"n_alpha": 8, "n_u": 64, "n_holdout": 64}
    failed, _ = outcomes(trained, CERTIFICATES | WRONG, seeds=seeds, shared=True, **sizes)
    assert {name for name, share in failed.items() if share > DELTA} == set(WRONG), failed


@pytest.mark.parametrize("seeds", [5, pytest.param(100, marks=pytest.mark.slow)])
@pytest.mark.parametrize("shared", [True, False])
def test_certificates_hold_where_they_are_far_from_vacuous(trained, seeds, shared):
    sizes = {"n_alpha": 2048, "n_u": 1, "n_holdout": 256}
    failed, vacuous = outcomes(trained, CERTIFICATES, seeds=seeds, shared=shared, **sizes)
    assert max(failed.values()) <= DELTA, failed
    assert {name for name, share in vacuous.items() if share} <= {"spectral"}, vacuous


@pytest.mark.parametrize("seeds", [5, pytest.param(100, marks=pytest.mark.slow)])
@pytest.mark.parametrize("shared", [True, False])
def test_the_covers_hold_for_a_pruned_model_that_is_too_large_to_certify_dense(
    trained, seeds, shared
):
    """A grid on all its 257 parameters would be vacuous for 1,024 operators."""
    bounds = {name: CERTIFICATES[name] for name in ("covering", "covering-printed")}
    sizes = {"n_alpha": 1024, "n_u": 1}
    failed, vacuous = outcomes(trained, bounds, seeds=seeds, shared=shared, model="pruned", **sizes)
    assert max(failed.values()) <= DELTA, failed
    assert not any(vacuous.values()), vacuous


@pytest.mark.parametrize("seeds", [2, pytest.param(20, marks=pytest.mark.slow)])
def test_the_koopman_certificate_holds_for_a_network_trained_against_it(trained, seeds):
    settings = {"width": 2, "depth": 0, "radius": 2, "penalty": 0.1}
    model = {"name": "koopman", "settings": settings, "training": {"steps": 60, "loss": "mse"}}
    bounds = {"koopman": ("koopman", UNMEASURED)}
    sizes = {"n_alpha": 4096, "n_u": 1}
    failed, vacuous = outcomes(trained, bounds, seeds=seeds, shared=True, model=model, **sizes)
    assert (failed["koopman"], vacuous["koopman"]) == (0, 0)


FIXED = {"alpha_kernel": "gaussian", "u_kernel": "gaussian", "alpha_length": 1, "u_length": 1}
SKETCHED = {"name": "sketched-kernel", "settings": FIXED | {"size": 8, "loss": "huber", "ridge": 1}}
DEEP = {
    "name": "deep-vvrkhs",
    "settings": {"width": 8, "hidden": 2, "inner_share": 0.25, "lambda2": 0.1},
    "training": {"steps": 10},
}
SKETCH = {"sketch": ("sketch", UNMEASURED | {"planted": False, "max_rows": 0})}
FROZEN = {"perron-frobenius": ("perron-frobenius", UNMEASURED | {"max_operators": 8})}


@pytest.mark.parametrize("seeds", [3, pytest.param(100, marks=pytest.mark.slow)])
@pytest.mark.parametrize(("n_alpha", "n_u"), [(8, 64), (4096, 1)])
@pytest.mark.parametrize(("model", "bounds"), [(SKETCHED, SKETCH | FROZEN), (DEEP, FROZEN)])
def test_the_kernel_certificates_hold(trained, model, bounds, n_alpha, n_u, seeds):
    sizes = {"n_alpha": n_alpha, "n_u": n_u}
    failed, vacuous = outcomes(trained, bounds, seeds=seeds, shared=True, model=model, **sizes)
    assert max(failed.values()) <= DELTA, failed
    assert n_alpha == 8 or not any(vacuous.values()), vacuous
