import math
from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from mnobench.api import Axis, Draw, Features, NotApplicable, Space
from mnobench_families.green import Green
from mnobench_families.heat_burgers import HeatBurgers
from models.toys import LINE, PROBLEMS, T, X, draw, grid


def calibrated(problem, samples):
    features = Features(problem)
    features.calibrate(samples)
    return features


def assert_standard(rows, tolerance=1e-4):
    spread, mean = torch.std_mean(rows.double(), dim=0, correction=0)
    assert mean.abs().max() < tolerance and (spread - 1).abs().max() < tolerance


@given(shift=st.floats(-100, 100), power=st.integers(-12, 12))
def test_each_channel_is_standardised_whatever_its_units(shift, power):
    problem = PROBLEMS["plane"]
    problem = replace(problem, v=replace(problem.v, sup=None))
    samples = draw(problem)
    u, y = ((values + shift) * 10.0**power for values in (samples.inputs.u, samples.y))
    samples = replace(samples, inputs=replace(samples.inputs, u=u), y=y)
    features = calibrated(problem, samples)
    assert_standard(features.u(samples.inputs).reshape(-1, 2))
    assert_standard(features.target(y).reshape(-1, 3))
    assert_close(features.output(features.target(y)), y, rtol=1e-5, atol=1e-5 * 10.0**power)


def test_a_logarithmic_range_is_standardised_in_logarithms():
    family = HeatBurgers(burgers_share=0)
    samples = family.draw(Draw(n_alpha=16))
    sigma, nu = calibrated(family.problem(), samples).alpha(samples.inputs).T
    logs = samples.inputs.alpha[:, 0, 1].log()
    assert_close(nu, (logs - logs.mean()) / logs.std(correction=0))
    assert not sigma.any()  # a constant channel is zero, not NaN


def test_declared_bounds_cover_unseen_features_and_are_attained():
    problem = PROBLEMS["line"]
    features, unseen = (
        calibrated(problem, draw(problem)),
        draw(problem, 50, points=9, seed=1).inputs,
    )
    for name in ("alpha", "u", "x"):
        assert getattr(features, name)(unseen).abs().max() <= features.sup(name)
    worst = replace(unseen, alpha=unseen.alpha.sign(), u=4 * unseen.u.sign())
    assert features.alpha_u(worst).abs().max().item() == pytest.approx(features.sup("alpha", "u"))


def test_an_undeclared_bound_is_never_taken_from_samples():
    problem = replace(PROBLEMS["line"], u=replace(LINE, sup=None))
    with pytest.raises(NotApplicable, match="bound on u"):
        calibrated(problem, draw(problem)).sup("u")


def test_outputs_are_clipped_and_no_steeper_than_their_scale():
    problem = PROBLEMS["plane"]
    features = calibrated(problem, draw(problem))
    raw = torch.linspace(-50, 50, 101)[:, None].expand(-1, 3)
    y = features.output(raw)
    assert (y.min(), y.max()) == (-4, 4)
    assert y.diff(dim=0).max().item() == pytest.approx(features.output_scale, rel=1e-5)


def test_points_have_harmonics_and_a_coordinate_unless_they_wrap():
    problem = PROBLEMS["space-time"]
    inputs = draw(problem, points=5).inputs
    t, x = inputs.x.unbind(-1)
    angles = [k * math.pi * unit for unit in ((t - 1) / 2, 2 * x - 1) for k in (1, 2)]
    expected = [t - 1, *(a.cos() for a in angles), *(-a.sin() for a in angles)]
    assert_close(Features(problem, frequencies=2).x(inputs), torch.stack(expected, dim=-1))
    assert_close(Features(problem, frequencies=0).x(inputs), torch.stack([t - 1, 2 * x - 1], -1))


@pytest.mark.parametrize(
    ("v", "size"),
    [
        (grid((X, 64)), 2 * 8),
        (grid((X, 4)), 2 * 1),
        (grid((T, 16), (X, 1024)), 1 + 2 * (4 + 16)),
        (Space(axes=(Axis(),)), 1 + 2 * 8),
        (Space(channels=2), 1),
    ],
)
def test_the_default_harmonics_follow_the_resolution(v, size):
    problem = replace(PROBLEMS["line"], v=v)
    features = Features(problem, frequencies=None)
    assert features.x(draw(problem, 1, 1).inputs).shape[-1] == features.x_size == size


def test_an_alpha_without_channels_is_one_zero():
    problem = PROBLEMS["no-alpha"]
    samples = draw(problem)
    features = calibrated(problem, samples)
    assert torch.equal(features.alpha(samples.inputs), torch.zeros(6, 1))
    assert features.sup("alpha") == 0


def test_principal_components_are_scikit_learns_and_stay_within_their_bound():
    decomposition = pytest.importorskip("sklearn.decomposition")
    family = Green()
    samples = family.draw(Draw(n_alpha=50, n_u=2))
    plain, reduced = (Features(family.problem(), components=count) for count in (None, 5))
    for features in (plain, reduced):
        features.calibrate(samples)
    got = reduced.u(samples.inputs).flatten(0, 1)
    peer = decomposition.TruncatedSVD(5, algorithm="arpack", random_state=0)
    expected = torch.tensor(peer.fit_transform(plain.u(samples.inputs).flatten(0, 1))).float()
    expected = expected.abs() / expected.square().mean().sqrt()
    torch.testing.assert_close(got.abs(), expected, atol=1e-3, rtol=0)
    assert "basis" not in plain.state_dict()

    worst = family.problem().u.sup * reduced.basis.T.sign()[None, :, :, None]
    reached = reduced.u(replace(samples.inputs, u=worst)).abs().max()
    assert 0.8 * reduced.sup("u") < reached <= reduced.sup("u")
