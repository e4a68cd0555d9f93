"""`missing: drop` on files, against files from which NumPy has removed the failed runs."""

import h5py
import numpy as np
import pytest
import torch

import mnobench
from mnobench import InputError
from support import run

FAILED = [0, 1, 17, 39]


def study():
    rng = np.random.default_rng(0)
    arrays = {"alpha": rng.uniform(1, 2, (40, 2)), "y": rng.uniform(1, 2, (40, 40))}
    arrays |= {"x": np.linspace(2, 5, 40), "batch": rng.permutation(40) // 2}
    arrays["y"][:, 7] = np.nan  # a hole in the domain
    arrays["y"][FAILED[:2]], arrays["y"][17, 3], arrays["alpha"][39, 1] = np.nan, np.inf, np.nan
    return arrays


def card(path, axes="sample x", **settings):
    arrays = {"alpha": {"key": "alpha", "axes": "sample channel"}, "y": {"key": "y", "axes": axes}}
    return {"family": "file", "settings": {"path": str(path), **arrays, **settings}}


def everything(entry):
    data = mnobench.dataset(entry)
    return [data.samples(split) for split in ("train", "validation", "holdout", "test")]


@pytest.mark.parametrize("group", [{}, {"group": "batch"}])
@pytest.mark.parametrize("axes", ["sample x", "x sample"])
def test_a_file_reads_as_if_its_failed_runs_were_not_there(tmp_path, axes, group):
    arrays = study()
    clean = {key: a if key == "x" else np.delete(a, FAILED, 0) for key, a in arrays.items()}
    for name, own in {"all": arrays, "clean": clean}.items():
        (tmp_path / name).mkdir()
        with h5py.File(tmp_path / name / "runs.h5", "w") as file:
            file.update(own | {"y": own["y"] if axes == "sample x" else own["y"].T})
    found = everything(card(tmp_path / "all/runs.h5", axes, missing="drop", **group))
    for ours, expected in zip(
        found, everything(card(tmp_path / "clean/runs.h5", axes, **group)), strict=True
    ):
        assert torch.equal(ours.y, expected.y)
        assert torch.equal(ours.inputs.alpha, expected.inputs.alpha)
        assert torch.equal(ours.inputs.x, expected.inputs.x)


def test_the_record_counts_them_and_every_claim_says_what_it_covers(tmp_path):
    np.savez(path := tmp_path / "runs.npz", **study())
    suite = {"datasets": [card(path, missing="drop", independent=True)], "models": ["mean"]}
    (record,) = run(suite, tmp_path / "out")
    claims = [" ".join(b.assumptions) for b in record.bounds if b.status == "ok"]
    assert (record.failed_samples, bool(claims)) == (4, True)
    assert all("on which the solver succeeds" in c for c in (*claims, " ".join(record.warnings)))
    with pytest.raises(InputError, match="`missing: drop` leaves out"):
        run(suite | {"datasets": [card(path)]}, tmp_path / "out")


def test_stated_rows_are_counted_before_the_failures_go(tmp_path):
    np.savez(path := tmp_path / "runs.npz", **(arrays := study()))
    test = mnobench.dataset(card(path, missing="drop", rows={"test": [15, 20]})).samples("test")
    assert test.inputs.alpha[:, 0].numpy() == pytest.approx(arrays["alpha"][[15, 16, 18, 19]])


def test_a_file_for_each_run(tmp_path):
    arrays = study()
    for row in range(40):
        np.savez(tmp_path / f"{row}.npz", alpha=arrays["alpha"][row], y=arrays["y"][row])
    entry = card(tmp_path / "*.npz", "x", missing="drop", alpha={"key": "alpha", "axes": "channel"})
    firsts = sorted(torch.cat([s.y[:, 0, 0, 0] for s in everything(entry)]).tolist())
    assert firsts == pytest.approx(sorted(np.delete(arrays["y"][:, 0], FAILED)))


def test_each_sample_keeps_its_own_points(tmp_path):
    points = np.random.default_rng(0).uniform(1, 2, (40, 9, 2))
    y = points.sum(2)
    y[FAILED] = np.nan
    np.savez(path := tmp_path / "runs.npz", alpha=points[:, 0], y=y, points=points)
    entry = card(path, missing="drop", y={"key": "y", "axes": "sample point", "points": "points"})
    for samples in everything(entry):
        assert torch.allclose(samples.y[..., 0], samples.inputs.x.sum(3))
