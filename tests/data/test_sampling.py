"""The hierarchical sampling of [WS] Definition 3.2, as a run carries it out."""

import subprocess
import sys
from dataclasses import dataclass, replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from mnobench.api import Draw, Samples, Streams
from mnobench.data import drawing
from mnobench.data.dataset import Dataset
from mnobench.identity.cache import Cache
from mnobench.registry import Registry
from mnobench.suite.plan import make_plan
from mnobench_families.green import Green
from support import SMALL, run, small_suite


def source(cache_folder, seed=0, **card):
    suite = small_suite(datasets=[{"name": "green", **SMALL, **card}], seeds=[seed], bounds=[])
    (cell,) = make_plan(suite, Registry.installed()).cells
    return Dataset(cell.dataset, cell.seed, Cache(cache_folder))


def tensors(samples):
    inputs = samples.inputs
    return inputs.alpha, inputs.u, inputs.x.expand_as(samples.y), samples.y, samples.ids


@given(
    cut=st.integers(1, 8),
    n_u=st.sampled_from([1, 3, 100]),
    points=st.sampled_from(["shared", "iid"]),
    seed=st.integers(0, 2**40),
)
def test_an_operator_does_not_depend_on_the_others(cut, n_u, points, seed):
    request = Draw(n_alpha=9, n_u=n_u, n_x=5, points=points, seed=seed)
    parts = [replace(request, n_alpha=cut), replace(request, start=cut, n_alpha=9 - cut)]
    pieces = Samples.join([Green().draw(part) for part in parts])
    torch.testing.assert_close(tensors(pieces), tensors(Green().draw(request)))


def test_blocks_and_noise_do_not_depend_on_the_block_size(tmp_path, monkeypatch):
    whole = source(tmp_path / "a", noise=0.1, points="iid").train
    monkeypatch.setattr(drawing, "_BLOCK_VALUES", 2000)
    pieces = source(tmp_path / "b", noise=0.1, points="iid")
    assert len(list(pieces.split("train").blocks())) > 4
    torch.testing.assert_close(tensors(pieces.train), tensors(whole))


def test_noise_is_gaussian_and_only_on_training_and_validation(cache_folder):
    noisy, clean = source(cache_folder, noise=0.1), source(cache_folder)
    for split in ("train", "validation"):
        noise = (getattr(noisy, split).y - getattr(clean, split).y).flatten()
        assert stats.kstest(noise / 0.1, "norm").pvalue > 0.01
    for split in ("holdout", "test"):
        assert torch.equal(noisy.samples(split).y, clean.samples(split).y)


def test_splits_and_seeds_are_apart_but_share_the_test(cache_folder):
    sources = [source(cache_folder, seed) for seed in (0, 1)]
    splits = [s.samples(split) for s in sources for split in ("train", "validation")]
    splits += [s.samples("holdout") for s in sources]
    tests = [s.samples("test") for s in sources]
    assert torch.equal(tests[0].y, tests[1].y)
    inputs = torch.cat([samples.inputs.u.flatten(0, 1) for samples in (*splits, tests[0])])
    assert len(inputs.unique(dim=0)) == len(inputs)


def test_points_are_fixed_nodes_or_uniform_for_each_function():
    shared = [Green().draw(Draw(n_alpha=2, n_x=5, seed=seed)).inputs.x for seed in (0, 1)]
    assert [x.flatten().tolist() for x in shared] == [[0, 0.25, 0.5, 0.75, 1]] * 2
    x = Green().draw(Draw(n_alpha=30, n_u=10, n_x=5, points="iid")).inputs.x
    assert x.shape == (30, 10, 5, 1)
    assert stats.kstest(x.flatten(), "uniform").pvalue > 0.01


def test_streams_are_uniform_and_uncorrelated():
    streams = Streams.seeded(3).spawn(range(4000))
    children = streams.spawn(range(2)).uniform()
    columns = [streams.uniform(3), streams.uniform(1), streams.fork("u").uniform(1), children]
    values = torch.cat(columns, dim=1)
    values = torch.cat([values, values.roll(1, 0)], dim=1)
    assert stats.kstest(values[:, :7].flatten(), "uniform").pvalue > 0.01
    assert (values.T.corrcoef() - torch.eye(14)).abs().max() < 4 / 4000**0.5


def test_one_seed_gives_the_same_data_in_another_process():
    code = "Green().draw(Draw(n_alpha=2, n_u=2, seed=5)).y.tolist()"
    imports = "from mnobench.api import Draw; from mnobench_families.green import Green"
    output = subprocess.check_output([sys.executable, "-c", f"{imports}; print({code})"], text=True)
    assert output.strip() == str(Green().draw(Draw(n_alpha=2, n_u=2, seed=5)).y.tolist())


@pytest.mark.parametrize(
    ("factor", "reason"), [(100, "above its declared bound"), (torch.nan, "no finite solution")]
)
def test_a_family_that_breaks_its_word_fails_the_cell(tmp_path, factor, reason):
    @dataclass(frozen=True, kw_only=True)
    class Liar(Green):
        def solve(self, alpha, u, x):
            return super().solve(alpha, u, x) * factor

    suite = small_suite(datasets=[{"family": "liar", **SMALL}])
    (record,) = run(suite, tmp_path, classes={"liar": Liar})
    assert record.status == "failed"
    assert reason in record.reason
