import math
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import torch
from sklearn.gaussian_process.kernels import RBF, Matern
from sklearn.kernel_ridge import KernelRidge

import support
from mnobench import InputError, NotApplicable, NumericalError
from mnobench.api import Draw
from mnobench.api.kernels import transfer_norm
from mnobench.scoring.trial import check_structure
from mnobench_families.green import Green
from mnobench_models.kernels.deep import DeepVVRKHS
from mnobench_models.kernels.exact import ExactKernel
from mnobench_models.kernels.sketched import SketchedKernel
from models.kernels.toys import PROBLEM, PROBLEMS, draw, error, fit, predict, rows

FIXED = {
    "alpha_kernel": "gaussian",
    "u_kernel": "gaussian",
    "alpha_length": 1.5,
    "u_length": 1.5,
    "ridge": 1e-3,
    "standardise": False,
}
TRAIN, TEST = draw(PROBLEM, 20), draw(PROBLEM, 30, seed=2)
Z, NEW = rows(TRAIN.inputs).numpy(), rows(TEST.inputs).numpy()
Y = TRAIN.y.double().view(-1, 4).numpy()
M = ((1.0, 0.5, 0, 0), (0.5, 2.0, 0, 0), (0, 0, 0.1, 0), (0, 0, 0, 1.0))
SMALL_DEEP = DeepVVRKHS(width=24, hidden=6)
MODELS = {
    "kernel": ExactKernel(M="estimated", alpha_kernel="gaussian", u_kernel="matern52"),
    "sketched": SketchedKernel(size=48, **FIXED | {"standardise": True, "u_length": 3}),
    "quantiles": SketchedKernel(size=48, loss="pinball", sketch="nystrom", iterations=20, **FIXED),
    "network": SketchedKernel(size=48, features="network", network_width=12, u_kernel="gaussian"),
    "deep": SMALL_DEEP,
}


def test_kernel_equals_scikit_learns_kernel_ridge():
    peer = KernelRidge(alpha=1e-3, kernel="rbf", gamma=1 / (2 * 1.5**2)).fit(Z, Y)
    got = predict(fit(ExactKernel(**FIXED), TRAIN), TEST.inputs)
    np.testing.assert_allclose(got, peer.predict(NEW), rtol=0, atol=1e-8)


def test_the_published_protocol_is_a_product_of_materns_on_raw_values():
    def gram(a):
        return Matern(1, nu=2.5)(a[:, :1], Z[:, :1]) * Matern(10, nu=1.5)(a[:, 1:], Z[:, 1:])

    kernels = {"alpha_kernel": "matern52", "u_kernel": "matern32"}
    published = ExactKernel(**FIXED | kernels | {"alpha_length": 1, "u_length": 10, "ridge": 1e-10})
    peer = KernelRidge(alpha=1e-10, kernel="precomputed").fit(gram(Z), Y)
    got = predict(fit(published, TRAIN), TEST.inputs)
    np.testing.assert_allclose(got, peer.predict(gram(NEW)), rtol=0, atol=1e-8)


def test_a_given_output_matrix_equals_the_kronecker_system():
    big = np.kron(RBF(1.5)(Z), M) + 1e-3 * np.eye(Y.size)
    expected = np.kron(RBF(1.5)(NEW, Z), M) @ np.linalg.solve(big, Y.flatten())
    got = predict(fit(ExactKernel(**FIXED, M=M), TRAIN), TEST.inputs)
    np.testing.assert_allclose(got.flatten(), expected, rtol=0, atol=1e-8)


def test_a_matrix_over_channels_holds_at_every_node():
    problem = PROBLEMS["vector-2d"]
    train = draw(problem, 10)
    model = fit(ExactKernel(**FIXED, M=((1.0, 1.0), (1.0, 1.0))), train, problem)
    first, second = model(train.inputs).unbind(-1)
    torch.testing.assert_close(first, second)
    assert first.std(dim=2).min() > 0.01


@pytest.mark.parametrize("matrix", ["identity", "estimated", M])
@pytest.mark.parametrize("sketch", [{"sketch": "nystrom"}, {"sketch": "gaussian", "p": 1}])
def test_a_full_rank_sketch_equals_kernel(sketch, matrix):
    exact = fit(ExactKernel(**FIXED, M=matrix), TRAIN)
    sketched = fit(SketchedKernel(**FIXED, **sketch, M=matrix, size=1000), TRAIN)
    got, expected = predict(sketched, TEST.inputs), predict(exact, TEST.inputs)
    torch.testing.assert_close(got, expected, rtol=0, atol=1e-7)


def test_a_sketch_solves_the_papers_problem_from_few_columns():
    train = draw(PROBLEM, 100)
    model = fit(SketchedKernel(**FIXED, size=6, p=0.02), train)
    z, sketch = rows(train.inputs).numpy(), model.sketch()
    assert len(sketch.columns) < len(z) / 4
    S = np.zeros((6, len(z)))
    S[:, sketch.columns] = sketch.matrix.to_dense()
    KS = RBF(1.5)(z) @ S.T
    gamma = np.linalg.lstsq(KS.T @ KS + 1e-3 * S @ KS, KS.T @ train.y.view(-1, 4).numpy())[0]
    expected = RBF(1.5)(NEW, z) @ S.T @ gamma
    np.testing.assert_allclose(predict(model, TEST.inputs), expected, atol=1e-7)


@pytest.mark.parametrize("shape", PROBLEMS)
@pytest.mark.parametrize("name", MODELS)
def test_every_machine_learns_every_shape_and_is_restored(name, shape):
    problem, architecture = PROBLEMS[shape], MODELS[name]
    model, test = fit(architecture, draw(problem, 64), problem), draw(problem, 16, seed=2)
    assert error(model, test) < 0.5
    check_structure(next(iter(model.structures())), model, test)
    state = {key: value.clone() for key, value in model.state_dict().items()}
    restored = architecture.restore(problem, state)
    assert torch.equal(restored(test.inputs), model(test.inputs))
    assert restored.count_parameters() == model.count_parameters()
    old, new = (next(iter(machine.structures())) for machine in (model, restored))
    assert (new.cost, new.inner_operators) == (old.cost, old.inner_operators)


def test_validation_finds_that_green_is_linear_in_u_and_the_choice_is_paid_for():
    family = Green(sensors=16, nodes=8)
    model = support.fit(ExactKernel(), family, n_alpha=48, n_u=8)
    assert model.names[1] == "linear"
    assert error(model, family.draw(Draw(split="test", n_alpha=32, n_u=2))) < 0.01
    assert model.cost == pytest.approx(math.log(5 * 15 * 5 * 15 * 4))
    assert fit(ExactKernel(**FIXED | {"ridge": None}), TRAIN).cost == 0


def test_a_useless_column_of_a_table_gets_a_long_length():
    problem = PROBLEMS["table"]
    train, validation = (draw(problem, 40, seed=seed) for seed in (0, 1))
    train, validation = (replace(s, y=(3 * s.inputs.u[..., :2]).sin()) for s in (train, validation))
    lengths = fit(ExactKernel(u_kernel="gaussian"), train, problem, validation).lengths
    assert lengths[3] >= 4 * lengths[1:3].max()


def noisy(n_alpha, seed, noise):
    samples = draw(PROBLEM, n_alpha, seed=seed)
    unit = torch.rand(samples.y.shape, generator=torch.Generator().manual_seed(seed))
    return replace(samples, y=samples.y + noise(unit, samples.inputs.alpha[..., None]))


def test_noise_raises_the_chosen_ridge():
    data = [noisy(60, seed, lambda unit, _: unit - 0.5) for seed in (0, 1)]
    architecture = ExactKernel(**FIXED | {"ridge": None}, search_rows=16)
    assert fit(architecture, data[0], validation=data[1]).ridge >= 0.01
    assert fit(architecture, draw(PROBLEM, 60)).ridge <= 1e-3


def test_quantiles_cover_their_levels():
    def noise(unit, alpha):  # its spread depends on the operator
        return (unit - 0.5) * (1.5 + alpha)

    settings = FIXED | {"ridge": None, "alpha_length": 3, "u_length": 3, "standardise": True}
    architecture = SketchedKernel(**settings, size=40, loss="pinball")
    model = fit(architecture, noisy(1000, 0, noise), validation=noisy(200, 1, noise))
    test = noisy(1000, 2, noise)
    metrics = model.extra_metrics(test)
    for side in (test.inputs.alpha.flatten() < 0, test.inputs.alpha.flatten() > 0):
        for level in (0.1, 0.5, 0.9):
            assert metrics[f"coverage_{level}"][side].mean() == pytest.approx(level, abs=0.035)
    # Uniform noise of width w has the least pinball loss w level (1 - level) / 2.
    assert metrics["pinball"].mean() == pytest.approx(1.5 * (0.09 + 0.25 + 0.09) / 6, rel=0.06)
    assert metrics["crossing"].mean() < 0.01


def test_coupling_the_levels_makes_them_cross_less():
    train, test = (noisy(40, seed, lambda unit, _: unit - 0.5) for seed in (0, 2))
    base = SketchedKernel(**FIXED | {"ridge": 0.1}, size=40, loss="pinball", quantiles=(0.4, 0.6))
    apart, coupled = (
        fit(replace(base, quantile_length=length), train).extra_metrics(test)["crossing"].mean()
        for length in (None, 1.0)
    )
    assert coupled < apart / 2


@pytest.mark.parametrize("loss", ["huber", "epsilon_insensitive"])
def test_robust_losses_shrug_off_outliers(loss):
    train = noisy(150, 0, lambda unit, _: 20.0 * (unit < 0.05))
    squared, robust = (
        error(fit(SketchedKernel(**FIXED | {"ridge": 0.01}, size=40, loss=name), train), TEST)
        for name in ("squared", loss)
    )
    assert robust < min(0.15, squared / 5)


def test_each_penalty_lowers_its_norm():
    def norms(**weights):
        model = fit(replace(SMALL_DEEP, refine="none", **weights), draw(PROBLEM, 64), steps=80)
        deep = model.expansion()
        x, z = deep.rows(TEST.inputs)[:, 0], deep.embed(TEST.inputs)[:, 0]
        pf = transfer_norm(deep.last.kernel(z, z), deep.inner[0].kernel(x, x), 1e-2)
        return pf.item(), deep.last.norm()

    pf, norm = norms(lambda1=0, lambda2=0)
    assert norms(lambda1=0.1, lambda2=0)[0] < 0.99 * pf  # seeds give 0.83 to 0.95
    assert norms(lambda1=0, lambda2=0.03)[1] < 0.6 * norm


def test_refinement_enlarges_a_matrix_that_underfits():
    plain, larger = (
        fit(replace(SMALL_DEEP, rank=1, refine=refine), draw(PROBLEM, 64))
        for refine in ("none", "larger")
    )
    assert error(larger, TEST) < 0.7 * error(plain, TEST)
    assert (plain.cost, larger.cost) == (0, pytest.approx(math.log(3)))


def test_refinement_shrinks_a_matrix_that_overfits():
    def flat(n_alpha, seed, noise):  # the truth has one output direction
        samples = draw(PROBLEM, n_alpha, seed=seed)
        y = samples.y[:, :, :1].expand(-1, -1, 4, -1)
        return replace(samples, y=y + noise * torch.randn(y.shape))

    torch.manual_seed(0)
    architecture = replace(SMALL_DEEP, rank=4, refine="smaller")
    model = fit(architecture, flat(24, 0, 0.5), validation=flat(100, 1, 0.2))
    assert len(model.mixing) == 1


@pytest.mark.parametrize("name", ["deep", "network"])
def test_operators_beyond_the_inner_share_leave_the_class_unchanged(name):
    architecture = replace(MODELS[name], inner_share=0.5)
    if name == "network":  # a length that training data choose would be paid for instead
        architecture = replace(architecture, u_length=2, M="estimated")
    else:
        architecture = replace(architecture, refine="none")
    others = type(TRAIN).join([TRAIN[:10], draw(PROBLEM, 10, seed=3)])
    first, second = (fit(architecture, train).expansion() for train in (TRAIN, others))
    assert first.inner_operators == 10
    assert torch.equal(first.embed(TEST.inputs), second.embed(TEST.inputs))
    assert torch.equal(first.last.kernel.lengths, second.last.kernel.lengths)
    assert torch.equal(first.last.mixing, second.last.mixing)
    assert not torch.equal(first.evaluate(TEST.inputs), second.evaluate(TEST.inputs))


@pytest.mark.parametrize("name", ["sketched", "quantiles", "network", "deep"])
def test_the_count_before_fitting_covers_the_count_after(name):
    architecture = MODELS[name].resized(5)
    planned = architecture.build(PROBLEM).count_parameters()
    assert planned / 2 <= fit(architecture, draw(PROBLEM, 400)).count_parameters() <= planned


def test_a_kernel_too_large_for_memory_is_refused(monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=10**9))
    large = draw(PROBLEM, 10_000)
    with pytest.raises(NotApplicable, match=r"20,000 functions needs 3\.2 GB.*sketched-kernel"):
        fit(ExactKernel(), large)
    assert error(fit(SketchedKernel(**FIXED, size=32, sketch="nystrom"), large), TEST) < 0.2


@pytest.mark.parametrize("name", MODELS)
def test_points_of_their_own_are_declined(name):
    scattered = replace(TRAIN, inputs=replace(TRAIN.inputs, x=torch.rand(20, 2, 4, 1)))
    with pytest.raises(NotApplicable, match="same nodes"):
        fit(MODELS[name], scattered)


@pytest.mark.parametrize("architecture", [ExactKernel(), SketchedKernel(), SMALL_DEEP])
def test_one_constant_function_is_enough_to_fit(architecture):
    one = draw(PROBLEM, 1, 1)
    one = replace(one, y=torch.full_like(one.y, 0.5))
    torch.testing.assert_close(fit(architecture, one, validation=one)(one.inputs), one.y)


def test_a_ridge_lost_in_rounding_is_an_error_with_a_remedy():
    twice = type(TRAIN).join([TRAIN, TRAIN])
    with pytest.raises(NumericalError, match="larger `ridge`"):
        fit(ExactKernel(**FIXED | {"ridge": 1e-300}), twice)


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("kernel", {"M": [[1, 2], [2, 1]]}, "positive semi-definite"),
        ("kernel", {"M": [[1, 0], [1, 1]]}, "symmetric"),
        ("kernel", {"M": [[1, 0]]}, "square"),
        ("kernel", {"u_kernel": "rbf"}, "gaussian"),
        ("sketched-kernel", {"quantiles": [0.9, 0.1]}, "rising"),
        ("sketched-kernel", {"quantiles": [0.5, 1]}, "less than 1"),
        ("sketched-kernel", {"p": 0.1, "sketch": "nystrom"}, "has none"),
        ("sketched-kernel", {"inner_share": 0.5}, "features: network"),
        ("deep-vvrkhs", {"layers": 2}, "greater than or equal to 3"),
    ],
)
def test_bad_settings_are_explained(name, settings, message, tmp_path):
    with pytest.raises(InputError, match=message):
        support.run(support.small_suite(models=[{"name": name, "settings": settings}]), tmp_path)


def test_a_matrix_of_the_wrong_size_is_explained():
    with pytest.raises(InputError, match="M has 2 rows"):
        fit(ExactKernel(M=((1.0, 0.0), (0.0, 1.0))), TRAIN)


def test_searching_on_the_leading_outputs_still_fits_all_of_them():
    family = Green(nodes=600, sensors=17)
    train, validation = (family.draw(Draw(split=s, n_alpha=24, n_u=8)) for s in ("train", "test"))
    settings = FIXED | {"ridge": None, "u_length": 8}
    model = fit(ExactKernel(**settings, search_rows=96), train, family.problem(), validation)
    direct = fit(ExactKernel(**settings | {"ridge": model.ridge}), train, family.problem())
    torch.testing.assert_close(
        predict(model, validation.inputs), predict(direct, validation.inputs)
    )
