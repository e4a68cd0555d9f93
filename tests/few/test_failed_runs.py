"""`missing: drop` on files, against files from which NumPy has removed the failed runs."""

import h5py
import numpy as np
import pytest
import torch

import mnobench
from mnobench import InputError
from mnobench.data.export import export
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


def test_an_export_still_says_what_its_claims_cover(tmp_path):
    np.savez(path := tmp_path / "runs.npz", **study())
    export(mnobench.dataset(card(path, missing="drop", independent=True)), tmp_path / "e.h5")
    entry = {"family": "file", "settings": {"path": str(tmp_path / "e.h5")}}
    suite = {"datasets": [entry], "models": ["mean"], "bounds": ["holdout"]}
    (record,) = run(suite, tmp_path / "out")
    assert record.failed_samples == 4
    assert "on which the solver succeeds" in record.bounds[0].assumptions[0]


GREEN = {"name": "green", "settings": {"missing": "drop"}, "n_alpha": 8}


@pytest.mark.parametrize("functions", [1, 2])
def test_operators_that_fail_with_any_function_are_no_independent_draws(functions, tmp_path):
    sizes = {"n_u": functions, "n_validation": 2, "n_holdout": 2, "n_test": 2}
    export(mnobench.dataset(GREEN | sizes), path := tmp_path / "e.h5")
    read = mnobench.dataset({"family": "file", "settings": {"path": str(path)}})
    assert read.problem.iid_training == (functions == 1)


@pytest.mark.parametrize(("keys", "key"), [({"n_u_test": 2}, "n_u_test"), ({"folds": 2}, "n_u")])
def test_a_test_is_not_selected_by_several_functions_of_an_operator(keys, key, tmp_path):
    with pytest.raises(InputError, match=f"needs `{key}: 1` with `missing: drop`"):
        run({"datasets": [GREEN | keys], "models": ["mean"]}, tmp_path)


def from_files(path, y, **settings):
    keys = {"path": str(path), "y": y, **settings}
    return {"family": "file", "settings": keys} | ({"rollout": {}} if "t " in y["axes"] else {})


def test_each_trajectory_keeps_its_own_times(tmp_path):
    w = np.random.default_rng(0).normal(size=(30, 5, 6))
    w[3, 2] = np.nan
    np.savez(path := tmp_path / "a.npz", w=w, time=np.arange(30)[:, None] + np.arange(5) / 4)
    data = mnobench.dataset(from_files(path, {"key": "w", "axes": "sample t x"}, missing="drop"))
    assert data.samples("test").inputs.x[..., 0].unique().tolist() == [0.25, 0.5, 0.75, 1]


@pytest.mark.parametrize("own_meshes", [False, True])
def test_a_mesh_is_not_scored_only_where_its_run_stayed_finite(own_meshes, tmp_path):
    rng = np.random.default_rng(0)
    for number in range(1, 21):
        nodes = np.random.default_rng(0).random((12 + number * own_meshes, 2))
        p = rng.normal(size=len(nodes))
        p[: 5 * (number == 7)] = np.nan
        np.savez(tmp_path / f"Re{number}.npz", points=nodes, p=p)
    keys = tmp_path / "Re*.npz", {"key": "p", "axes": "point"}
    with pytest.raises(InputError, match=r"Re7\.npz: y is NaN at other nodes"):
        mnobench.dataset(from_files(*keys, alpha={"key": "name/Re"}))
    kept = everything(from_files(*keys, alpha={"key": "name/Re"}, missing="drop", holdout=0.1))
    numbers = torch.cat([each.inputs.alpha for each in kept]).ravel().tolist()
    assert sorted(numbers) == [number for number in range(1, 21) if number != 7]


def test_runs_that_failed_at_the_same_step_are_all_left_out(tmp_path):
    for number, frames in enumerate(np.random.default_rng(0).normal(size=(20, 9, 6))):
        np.save(tmp_path / f"{number}.npy", [*frames[:4], [np.nan] * 6] if number < 2 else frames)
    data = mnobench.dataset(from_files(tmp_path / "*.npy", {"axes": "t x"}, missing="drop"))
    assert (data.failed_samples, data.problem.rollout.horizon) == (2, 8)


@pytest.mark.parametrize("separator", [",", ";", " "])
@pytest.mark.parametrize("axes", ["t x", "x t"])
def test_frames_of_nan_in_a_text_file_are_a_failure_and_no_shorter_run(axes, separator, tmp_path):
    for number, frames in enumerate(np.random.default_rng(0).normal(size=(6, 9, 7))):
        frames[6 if number == 4 else 9 :] = np.nan
        values = frames if axes == "t x" else frames.T
        np.savetxt(tmp_path / f"{number}.csv", values, delimiter=separator)
    entry = from_files(tmp_path / "*.csv", {"axes": axes}, missing="drop")
    data = mnobench.dataset(entry | {"rollout": {}})
    assert (data.failed_samples, data.problem.rollout.horizon) == (1, 8)


@pytest.mark.parametrize("missing", ["refuse", "drop"])
def test_a_test_is_not_cut_where_all_its_runs_blew_up(missing, tmp_path):
    values = np.random.default_rng(0).normal(size=(24, 8, 6))
    values[20:, 5:] = np.nan
    np.save(train := tmp_path / "a.npy", values[:20])
    np.save(test := tmp_path / "b.npy", values[20:])
    entry = from_files(train, {"axes": "sample t x"}, test_path=str(test), missing=missing)
    with pytest.raises(InputError, match=r"b\.npy: y is NaN at other nodes than in a\.npy"):
        mnobench.dataset(entry)
