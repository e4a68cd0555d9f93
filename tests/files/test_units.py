"""Groups, draws that share an alpha, random subsets, and what a card's id says about them."""

import h5py
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import mnobench
from known import BY_SAMPLE, PAIRS, WINDOWS, flat, functions, native, operators, trajectories
from mnobench import InputError
from mnobench.api import Draw
from mnobench_files.finite import FiniteFamily
from mnobench_files.layouts.labels import by_label, one_of_each
from mnobench_files.relations import frames as stored
from support import run

SPLITS = ("train", "validation", "holdout", "test")


def suite(path, card=None, **settings):
    dataset = {"family": "file", "settings": {"path": path, **settings}, **(card or {})}
    return {"datasets": [dataset], "models": ["mean"], "bounds": ["holdout"]}


def test_draws_that_share_an_alpha_keep_their_weight(save, family, drawn, rng):
    alpha, u, y = operators(rng, 400, atom=0.5, width=2)
    for arrays, layout in ((native(alpha, u, y), {}), (flat(alpha, u, y), BY_SAMPLE)):
        read = family(save("f.npz", arrays), independent=True, **layout)
        samples = drawn(read)
        assert samples.y.shape[:2] == (400, 2) and read.problem().iid_operators
        assert (samples.inputs.alpha == 0).sum() == (alpha == 0).sum()


def test_the_samples_of_one_operator_are_not_taken_for_draws(save, family, rng):
    alpha, u, y = operators(rng, 30, width=6)
    even = family(
        save("f.npz", flat(alpha, u, y, rng.permutation(180))), independent=True, **BY_SAMPLE
    )
    assert sum(map(even.size, SPLITS)) == 30 and even.problem().iid_operators
    uneven = save("g.npz", flat(alpha, u, y, np.flatnonzero(rng.random(180) < 0.8)))
    assert sum(map(family(uneven, independent=True, **BY_SAMPLE).size, SPLITS)) == 30
    assert family(uneven, group="draw", **BY_SAMPLE).problem().iid_operators


@pytest.mark.parametrize(
    "labels",
    [np.arange(30) + 2**40, np.arange(30) / 7, np.char.add("run ", np.arange(30).astype(str))],
)
def test_a_group_stays_in_one_split_and_counts_once(save, family, drawn, rng, labels):
    frames = trajectories(rng, 30, count=4) + 100 * np.arange(30)[:, None, None, None]
    order = rng.permutation(120)
    path = save("f.npz", frames=frames.reshape(120, 6, -1)[order], run=labels.repeat(4)[order])
    read = family(path, group="run", independent=True, **WINDOWS)
    sources = (drawn(read).y / 100).round().flatten(1)
    assert (sources == sources[:, :1]).all() and len(sources[:, 0].unique()) == 30
    assert (read.problem().unit, read.size("holdout")) == ("group", 3)
    assert read.problem().iid_operators


def test_groups_that_cut_a_trajectory_are_joined(save, family, rng):
    frames = trajectories(rng, 30, count=4).reshape(120, 6, -1)
    read = family(save("f.npz", frames=frames, half=np.arange(120) // 2), group="half", **WINDOWS)
    assert read.problem().iid_operators and sum(map(read.size, SPLITS)) == 30


def test_groups_of_several_operators_are_held_out_by_one_sample_each(
    save, family, drawn, tmp_path, rng
):
    arrays = flat(*functions(rng, 50, width=3)) | {"alpha": np.tile([1.0, 2, 3], 50)}
    arrays["u"] = arrays["u"][::3].repeat(3, 0)
    path = save("f.npz", arrays)
    read = family(path, group="draw", **BY_SAMPLE)
    inputs = [{*drawn(read, split).inputs.u[:, 0, 0, 0].tolist()} for split in SPLITS]
    assert [*map(len, inputs)] == [30, 5, 5, 10] and len(set.union(*inputs)) == 50
    assert [*map(read.size, SPLITS)] == [90, 15, 5, 10]
    keys = {"models": ["mlp"], "training": {"steps": 2}, "bounds": ["holdout", "pac-bayes"]}
    (record,) = run(suite(path, group="draw", **BY_SAMPLE) | keys, tmp_path)
    assert "these 3 values of alpha only" in record.certificate.assumptions[0]
    assert "only the held-out ones" in record.bounds[1].reason
    with pytest.raises(InputError, match="would cut them apart"):
        family(path, group="draw", split="operator", **BY_SAMPLE).problem()


@pytest.mark.parametrize(
    ("labels", "message"),
    [(np.arange(7), "one label for each sample"), (np.full(20, np.nan), "NaN"), (None, "the key")],
)
def test_unusable_labels_are_refused(save, family, rng, labels, message):
    arrays = flat(*functions(rng, 20)) | ({} if labels is None else {"run": labels})
    with pytest.raises(InputError, match=message):
        family(save("f.npz", arrays), group="run", **PAIRS).problem()


@pytest.mark.parametrize("name", ["f.npz", "f.h5", "f.v73.mat"])
def test_windows_are_found_in_the_slice_of_a_large_file(save, family, rng, monkeypatch, name):
    monkeypatch.setattr(stored, "MOST_VALUES", 60 * 6 * 8)
    frames = trajectories(rng, 10, count=10).reshape(100, 6, -1)
    frames[:, 2, 7] = np.nan  # the card leaves this frame out
    read = family(
        save(name, frames=frames), stride={"t": 5}, slice={"sample": [50, 100]}, **WINDOWS
    )
    assert "windows of one trajectory do stay in one split" in read.caveats()[0]
    assert "leaves 5 draws" in read.caveats()[0]


def test_a_test_file_keeps_only_the_trajectories_that_are_new(save, family, drawn, rng):
    frames = trajectories(rng, 100, count=2)
    test = save("t.npz", frames=frames[:, 1])
    read = family(save("f.npz", frames=frames[:70, 0]), test_path=test, stride={"t": 5}, **WINDOWS)
    np.testing.assert_allclose(drawn(read, "test").y[:, 0, :, 0], frames[70:, 1, 5], 1e-5)
    with pytest.raises(InputError, match=r"t.npz: no sample is left.*share frames"):
        family(save("f.npz", frames=frames[:, 0]), test_path=test, **WINDOWS).problem()


def test_a_test_that_reaches_a_little_beyond_alphas_range_is_not_certified(save, family, rng):
    path = save("f.npz", native(*operators(rng, 1000)))
    wider = save("t.npz", native(*operators(rng, 300, nu=(0.05, 0.32))))
    assert "distribution of alpha" in family(path, test_path=wider).test_shift()
    for seed in range(20):
        alike = save("t.npz", native(*operators(np.random.default_rng(seed + 1), 100)))
        assert family(path, test_path=alike).test_shift() is None


@pytest.fixture
def numbered(save, rng):
    """A file whose functions carry their own place and that of their operator."""

    def write(name, count):
        alpha, u, y = operators(rng, count, width=8)
        u[..., 0], u[..., 1] = np.arange(8), np.arange(count)[:, None]
        return save(name, native(alpha, u, y))

    return write


def test_subsets_are_random_follow_the_seed_and_ignore_blocks(numbered, family):
    read = family(numbered("f.npz", 400), test_path=numbered("t.npz", 400))
    first, second = (
        read.draw(Draw(n_alpha=320, n_u=2, seed=s)).inputs.u[..., 0, 0] for s in (0, 1)
    )
    assert first.flatten().long().bincount().tolist() == pytest.approx([80] * 8, abs=30)
    assert (first[:, 0] != first[:, 1]).all() and (first != second).any()
    piece = read.draw(Draw(n_alpha=5, start=7, n_u=2))
    assert torch.equal(piece.inputs.u[..., 0, 0], first[7:12])
    rows = read.draw(Draw(split="test", n_alpha=100, total=100)).inputs.u[:, 0, 1, 0]
    assert len(rows.unique()) == 100 and rows.mean() == pytest.approx(200, abs=35)


def test_a_result_of_another_revision_of_the_reader_is_not_compared(
    numbered, cli, tmp_path, monkeypatch
):
    card = suite(numbered("f.npz", 40))
    run(card, tmp_path / "old")
    monkeypatch.setattr(FiniteFamily, "reader_revision", 99)
    run(card, tmp_path / "new")
    status, _, errors = cli("compare", "old", "new")
    assert status == 2 and "reader_revision is" in errors


def test_functions_with_many_points_keep_some_from_all_over(save, family, drawn, rng):
    counts = np.r_[10, rng.integers(30, 60, 39)]
    x = np.concatenate([np.linspace(0, 1, count) for count in counts])[:, None]
    u = rng.random((40, 8)).repeat(counts, 0)
    read = family(save("f.npz", X_train0=u, X_train1=x, y_train=u[:, :1] * x + 1))
    points = drawn(read, "train").inputs.x
    assert points.shape[2] > 50 and points.mean() == pytest.approx(0.5, abs=0.06)


@given(st.lists(st.integers(0, 5), min_size=1, max_size=40))
def test_rows_by_label_hold_one_label_each_and_repeat_only_when_they_must(labels):
    labels = np.array(labels)
    for rows in (by_label(labels), one_of_each(labels)[:, None]):
        assert (labels[rows] == labels[rows[:, :1]]).all()
        assert list(labels[rows[:, 0]]) == list(dict.fromkeys(labels))
        distinct = [len(set(row)) for row in rows]
        assert distinct == [min(rows.shape[1], (labels == labels[row[0]]).sum()) for row in rows]
        assert rows.size <= 3 * len(labels)


@pytest.mark.parametrize("short", range(0, 13, 3))
def test_one_short_operator_costs_the_others_no_sample(save, family, drawn, rng, short):
    alpha, u, y = operators(rng, 13, width=50)
    kept = np.flatnonzero((np.arange(13)[:, None] != short) | (np.arange(50) == 0))
    read = family(save("f.npz", flat(alpha, u, y, kept)), **BY_SAMPLE)
    assert len(drawn(read, "train").ids.unique()) >= 8 * 50
    assert sum(len(drawn(read, s).ids.unique()) for s in SPLITS if read.size(s)) == len(kept)


def test_the_examples_of_a_short_operator_are_not_scored(save, rng):
    alpha, u, y = operators(rng, 40, width=8)
    kept = np.flatnonzero(np.arange(8) < rng.integers(4, 9, (40, 1)))
    settings = {"path": save("f.npz", flat(alpha, u, y, kept)), **BY_SAMPLE}
    test = mnobench.dataset({"family": "file", "settings": settings, "context": 3}).samples("test")
    examples = test.inputs.example_u[..., 0, 0]
    assert len(examples.unique()) == examples.numel()
    assert not torch.isin(test.inputs.u[..., 0, 0], examples).any()


@pytest.mark.parametrize("storage", ["virtual", "external"])
def test_the_files_behind_an_hdf5_data_set_identify_it(save, tmp_path, rng, storage):
    arrays, source = flat(*functions(rng, 40)), tmp_path / "part.h5"
    path = save("f.h5", u=arrays["u"])
    with h5py.File(path, "a") as file:
        if storage == "virtual":
            layout = h5py.VirtualLayout((40, 16), "f8")
            layout[:] = h5py.VirtualSource("part.h5", "y", (40, 16))
            file.create_virtual_dataset("y", layout)
        else:
            file.create_dataset("y", (40, 16), "f8", external=[(str(source), 0, 40 * 16 * 8)])
        file.create_dataset("unused", (1,), "f8", external=[("gone.bin", 0, 8)])
    errors = []
    for scale in (1, 3):
        if storage == "virtual":
            save("part.h5", y=scale * arrays["y"])
        else:
            (scale * arrays["y"]).tofile(source)
        errors.append(run(suite(path, **PAIRS), tmp_path / "out")[0].metrics["mse"])
    assert errors[1] == pytest.approx(9 * errors[0], rel=1e-4)
    source.unlink()
    with pytest.raises(InputError, match=r"part\.h5, which is gone"):
        run(suite(path, **PAIRS), tmp_path / "out")
