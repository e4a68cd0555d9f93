"""A split that is mapped from disk behaves like one in memory."""

import resource
import shutil
from dataclasses import dataclass, replace
from types import SimpleNamespace

import h5py
import numpy as np
import psutil
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import mnobench
from mnobench.api import Draw, Model
from mnobench.api.moments import spread_and_mean
from mnobench.data import mapping
from mnobench.scoring.predict import predict
from mnobench.storage.samples import encode
from mnobench_families.green import Green
from mnobench_models.mean import Mean
from processes import start, write_suite
from support import SMALL, fit, run, small_suite


@pytest.fixture
def mapped(monkeypatch):
    """Returns a function after whose call every split is mapped. Splits come in several blocks."""
    monkeypatch.setattr("mnobench.data.drawing._BLOCK_VALUES", 2000)
    return lambda: monkeypatch.setattr(mapping, "HELD_BYTES", 0)


@pytest.mark.parametrize(
    "card",
    [
        {"name": "green", "noise": 0.1, "n_x": 7},
        {"name": "green", "points": "iid", "n_u": 1, "n_x": 2000},  # blocks of one function
        {"name": "pde-mix", "n_alpha": 3, "n_u": 1},
    ],
)
def test_the_samples_are_the_same(card, mapped, cache_folder):
    held = encode(mnobench.dataset(SMALL | card).samples("train"))
    mapped()
    for _ in range(2):
        samples = mnobench.dataset(SMALL | card).samples("train")
        assert encode(samples) == held
        samples.y.zero_()
    (file,) = cache_folder.glob("splits/*")
    file.write_bytes(file.read_bytes()[:5000] + b"?" + file.read_bytes()[5001:])
    assert encode(mnobench.dataset(SMALL | card).samples("train")) == held


@dataclass(frozen=True, kw_only=True)
class Rude(Mean):
    def fit(self, model, training):
        super().fit(model, training)
        training.samples.y.numpy()[:] = 7


@pytest.mark.parametrize("limited", [False, True])
def test_a_run_gives_the_same_and_a_plugin_that_writes_harms_none(
    tmp_path, mapped, limited, monkeypatch
):
    datasets = [{"name": "green", **SMALL, "noise": 0.01}]
    suite = small_suite(datasets=datasets, models=[Rude, "mno", "kernel"])
    held = run(suite, tmp_path / "held", cache=False)
    mapped()
    if limited:
        monkeypatch.setattr(psutil.Process, "rlimit", lambda *_: (2**50, 2**50))
    found = run(suite, tmp_path / "mapped")
    assert [(r.metrics, r.bounds) for r in found] == [(r.metrics, r.bounds) for r in held]
    assert not any(record.failed for record in found)


def test_a_full_disk_is_named_and_leaves_the_cache_usable(tmp_path, cache_folder, mapped):
    mapped()
    suite = small_suite(bounds=[])
    mnobench.dataset(suite["datasets"][0]).split("train").ids  # noqa: B018
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, limits[1]))
    try:
        with pytest.raises(
            mnobench.MnobenchError, match=r"cannot be kept in the cache .* too large"
        ):
            mnobench.dataset(suite["datasets"][0]).samples("train")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(cache_folder.glob("splits/*"))
    assert run(suite, tmp_path)[0].status == "ok"


def test_data_that_the_disk_cannot_hold_are_refused_before_any_work(cli, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10**9))
    status, table, errors = cli("run", "--dataset=green", "--set=n_alpha=200000", "--dry-run")
    size = 2 * 200_000 * (4 + 16 * (4 * 128 + 8)) / 1e9
    assert status == 2
    assert f"needs at least {size:.1f} GB of disk" in errors
    assert f"{size:.1f} GB" in table


def test_an_architecture_that_needs_everything_at_once_is_skipped_with_the_amount(tmp_path):
    @dataclass(frozen=True, kw_only=True)
    class Asks(Mean):
        def working_bytes(self, problem, functions):
            return functions * 10**12

    @dataclass(frozen=True, kw_only=True)
    class Takes(Mean):
        def fit(self, model, training):
            torch.zeros(64 * 10**15, dtype=torch.uint8)

    asks, takes = run(small_suite(models=[Asks, Takes], bounds=[]), tmp_path)
    assert (asks.status, takes.status) == ("skipped", "failed")
    assert "fitting 64 functions needs 64 TB of memory" in asks.reason.replace(".0", "")
    assert f"allocate {64 * 10**15} bytes" in takes.reason


@pytest.mark.slow
def test_a_file_larger_than_the_memory_limit_trains(tmp_path):
    rng, x = np.random.default_rng(0), np.linspace(0, 1, 2**15, dtype="f4")
    with h5py.File(tmp_path / "big.h5", "w") as file:
        file["u"] = u = rng.normal(size=(7000, 2)).astype("f4")
        y = file.create_dataset("y", (len(u), len(x)), "f4")
        for first in range(0, len(u), 500):
            y[first : first + 500] = u[first : first + 500] @ np.stack([x, 1 - x])
    arrays = {"u": {"key": "u", "axes": "sample channel"}, "y": {"key": "y", "axes": "sample x"}}
    shares = {"validation": 0.005, "holdout": 0.005, "test": 0.005}
    card = {"family": "file", "settings": {"path": "big.h5", **arrays, **shares}}
    suite = small_suite(datasets=[card], models=["mno"], bounds=["holdout"])
    limit = int(0.95 * (tmp_path / "big.h5").stat().st_size)
    process = start(
        *("run", write_suite(tmp_path, suite), "--workers", 0),
        cwd=tmp_path,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (limit, limit)),
    )
    _, errors = process.communicate(timeout=600)
    assert process.returncode == 0, errors
    assert mnobench.load(tmp_path / "results/suite").rel_l2[0] < 0.5


@given(st.integers(1, 9), st.integers(1, 40), st.integers(0, 9))
def test_moments_in_blocks_are_those_of_the_whole(rows, block, seed):
    values = 1e3 + torch.randn(rows, 2, 3, 2, generator=torch.Generator().manual_seed(seed))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("mnobench.api.moments._BLOCK_VALUES", block)
        spread, mean = spread_and_mean(values)
    flat = values.double().numpy().reshape(-1, 2)
    assert np.allclose([spread, mean], [flat.std(0), flat.mean(0)], rtol=1e-9)


def test_many_query_points_are_taken_in_runs_unless_the_model_needs_them_all(monkeypatch):
    family, sizes = Green(), []
    model, inputs = fit(Mean(), family), family.draw(Draw(n_alpha=2, n_u=2)).inputs
    whole = predict(model, inputs)

    class Fixed(Model):
        def forward(self, inputs):
            return model(replace(inputs, x=inputs.x.view(1, 1, 64, 1)))

    monkeypatch.setattr("mnobench.scoring.predict._POINTS_PER_CALL", 25)
    assert torch.equal(predict(Fixed(), inputs), whole)
    model.register_forward_pre_hook(lambda _, given: sizes.append(given[0].x.shape[2]))
    assert torch.equal(predict(model, inputs), whole)
    assert sizes == [25, 25, 14] * 4
