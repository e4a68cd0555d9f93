import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from mnobench import InputError
from mnobench.data.dataset import Dataset
from mnobench.execution.job import Job
from mnobench.identity.cache import Cache
from mnobench.registry import Registry
from mnobench.scoring.fitted import Fitted
from mnobench.scoring.trial import BoundView
from mnobench.suite.plan import make_plan
from mnobench.suite.schema import Card
from support import SMALL, small_suite


def jobs(**card):
    suite = small_suite(datasets=[{"name": "green", **SMALL, **card}], bounds=[])
    return [Job(cell=cell) for cell in make_plan(suite, Registry.installed()).cells]


def source(folder, **card):
    return Dataset(jobs(**card)[0].cell.dataset, 0, Cache(folder))


def test_a_share_of_the_targets_moves_up_or_down_on_top_of_the_noise(cache_folder):
    dirty = source(cache_folder, noise=0.1, outliers=0.2, outlier_size=3)
    noisy = source(cache_folder, noise=0.1)
    for split in ("train", "validation"):
        steps = (getattr(dirty, split).y - getattr(noisy, split).y).flatten() / 3
        torch.testing.assert_close(steps, steps.round())
        counts = (steps.round().long() + 1).bincount().numpy()
        assert stats.chisquare(counts, np.array([0.1, 0.8, 0.1]) * len(steps)).pvalue > 0.01


def test_bounds_get_clean_targets_and_know_of_outliers_without_gaussian_noise(cache_folder):
    dirty, clean = source(cache_folder, outliers=0.1, outlier_size=3), source(cache_folder)

    class Seen(Fitted):
        knows_training = True

    trial = BoundView(Seen(None), dirty, 0.05)
    assert trial.noise == 3
    assert not torch.equal(trial.train.y, clean.train.y)
    assert torch.equal(trial.clean_train.y, clean.train.y)
    assert torch.equal(trial.holdout().y, clean.samples("holdout").y)


@given(
    noise=st.floats(0, 3),
    share=st.floats(0, 0.99),
    size=st.floats(0.01, 10),
    t=st.floats(-20, 20),
)
def test_the_proxy_bounds_the_exact_moment_generating_function(noise, share, size, t):
    proxy = Card(noise=noise, outliers=share, outlier_size=size).noise_proxy
    exact = (noise * t) ** 2 / 2 + math.log(1 - share + share * math.cosh(size * t))
    assert exact <= (proxy * t) ** 2 / 2 + 1e-9


def test_outliers_are_part_of_the_identity_of_the_data():
    none, *swept = jobs(outliers=[0, 0.1, 0.2], outlier_size=1)
    assert swept[0].cell.dataset.label == "green[outliers=0.1]"
    assert none.dataset_id == jobs()[0].dataset_id
    others = [none, *swept, *jobs(outliers=0.1, outlier_size=2)]
    assert len({job.dataset_id for job in others}) == 4


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"outliers": 0.1}, "needs `outlier_size`"),
        ({"outliers": 5, "outlier_size": 1}, "outliers: expected .*less than 1"),
        ({"outliers": 0.1, "outlier_size": 0}, "outlier_size: expected .*greater than 0"),
    ],
)
def test_bad_outliers_are_refused(keys, message):
    with pytest.raises(InputError, match=message):
        jobs(**keys)
