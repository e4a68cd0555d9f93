"""How files are split, and what certificates on those splits say."""

import json

import numpy as np
import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from safetensors.torch import load_file

import mnobench
from mnobench import InputError
from mnobench.api import Draw
from mnobench.results.report import Format, render
from support import run

X = np.linspace(0, 1, 8)
PAIRS = {"u": {"key": "a", "axes": "sample x"}, "y": {"key": "b", "axes": "sample x"}}


def native(alpha, u):
    alpha = np.reshape(alpha, (len(alpha), -1))
    return {"alpha": alpha, "u": u, "x": X[:, None], "y": 1 + alpha[:, None, :1] * u}


@pytest.fixture
def cell(tmp_path):
    """The record of `mean` with a hold-out certificate."""

    def result(path, models=("mean",), **settings):
        datasets = [{"family": "file", "settings": {"path": path, "independent": True, **settings}}]
        suite = {"datasets": datasets, "models": list(models), "bounds": ["holdout"]}
        return run(suite | {"training": {"steps": 20}}, tmp_path / "out")[0]

    return result


def verdict(record):
    (bound,) = record.bounds
    return bound.assumptions[0] if bound.status == "ok" else f"declined: {bound.reason}"


def test_random_operators_are_split_by_operator_and_certified(save, cell, rng):
    record = cell(save("f.npz", native(rng.random(40), rng.random((40, 3, 8)))))
    assert "24 operators x 3 functions x 8 points, split by operator" in render(
        [record], Format.table
    )
    assert verdict(record).startswith("covers new operators drawn like those of f.npz")
    assert record.bounds[0].terms["n"] == 4 and not record.warnings


def test_one_operator_is_split_by_function(save, cell, rng):
    record = cell(save("f.npz", native([2.0], rng.random((1, 40, 8)))))
    assert "1 operator x 24 functions x 8 points, split by function" in render(
        [record], Format.table
    )
    assert "for this one operator only" in verdict(record)


def test_there_is_no_certificate_until_the_card_says_how_samples_were_drawn(
    save, cell, family, drawn, cli, rng
):
    path = save("f.npz", native(rng.random(40), rng.random((40, 3, 8))))
    asked = "Is each operator of f.npz a separate random draw? If so, add `independent: true`"
    silent, told = cell(path, independent=None), cell(path)
    assert silent.certificate is None and told.certificate
    assert asked in " ".join(render([silent], Format.table).split())
    assert asked in cli("data", "inspect", path)[1]
    # The answer moves no sample, so a model that was trained before it stays valid.
    for split in ("train", "holdout", "test"):
        ids = [drawn(family(path, independent=word), split).ids for word in (None, True)]
        assert torch.equal(*ids)


def test_an_export_says_what_its_card_said(save, cell, cli, tmp_path, rng):
    path = save("f.npz", native(rng.random(40), rng.random((40, 3, 8))))
    for name, word in (("silent", None), ("told", True)):
        card = {"family": "file", "settings": {"path": str(path), "independent": word}}
        (tmp_path / "c.yaml").write_text(json.dumps(card))
        assert cli("data", "export", "c.yaml", f"{name}.npz")[0] == 0
        assert bool(cell(tmp_path / f"{name}.npz", independent=None).certificate) == bool(word)
        assert cell(tmp_path / f"{name}.npz").certificate


def test_an_older_export_of_files_is_asked_too_and_loses_its_leaks(save, cell, cli, tmp_path, rng):
    path = save("f.npz", native(rng.random(40), rng.random((40, 3, 8))))
    card = {"family": "file", "settings": {"path": str(path), "independent": True}}
    (tmp_path / "c.yaml").write_text(json.dumps(card))
    cli("data", "export", "c.yaml", "e.npz")
    arrays = dict(np.load(tmp_path / "e.npz"))
    arrays["mnobench"] = json.dumps(json.loads(arrays["mnobench"].item()) | {"format_version": 1})
    arrays["test/u"][:3, 0] = arrays["u"][0, 0]
    old = save("old.npz", arrays)
    assert "how the samples were drawn" in verdict(cell(old, independent=None))
    test = mnobench.dataset({"family": "file", "settings": {"path": old}}).samples("test")
    np.testing.assert_array_equal(test.y, arrays["test/y"][3:])


def test_a_sweep_of_amplitudes_is_split_at_random(save, family, drawn):
    a = np.linspace(0.1, 3, 200)[:, None] * np.sin(3 * X)
    read = family(save("f.npz", a=a, b=a**2), **PAIRS)
    assert not read.caveats() and read.size("test") == 40
    assert drawn(read, "test").inputs.u.amax(2).mean() == pytest.approx(a.max(1).mean(), rel=0.2)


def test_a_test_file_of_rougher_inputs_is_not_certified(save, family, rng):
    def waves(name, k):
        a = np.sin(k * X + rng.random((60, 1)) * 2 * np.pi)
        return save(name, a=a / np.linalg.norm(a, axis=1, keepdims=True), b=a)

    path = waves("f.npz", 3)
    assert family(path, test_path=waves("same.npz", 3), **PAIRS).test_shift() is None
    assert "roughness" in family(path, test_path=waves("rough.npz", 8), **PAIRS).test_shift()


def test_a_card_can_withhold_certificates(save, cell, rng):
    record = cell(save("f.npz", native(rng.random(40), rng.random((40, 1, 8)))), independent=False)
    assert verdict(record) == "declined: the card says that the operators are not independent"


def test_operators_that_share_inputs_are_tested_on_new_operators_and_inputs(
    save, family, drawn, rng
):
    u = np.tile(rng.random((30, 8)), (40, 1, 1))
    path = save("f.npz", native(rng.random(40), u))
    others = save("t.npz", native(1 + rng.random(3), u[:3]))
    for read in (family(path), family(path, test_path=others)):
        splits = [drawn(read, name).inputs for name in ("train", "validation", "holdout", "test")]
        for values in (
            [s.alpha[:, 0, 0] for s in splits],
            [s.u[..., 0, 0].flatten() for s in splits],
        ):
            assert sum(len(v.unique()) for v in values) == len(torch.cat(values).unique())
        for scored in splits[2:]:  # no two rows have an input in common
            inputs = [set(row.tolist()) for row in scored.u[..., 0, 0]]
            assert sum(map(len, inputs)) == len(set.union(*inputs))
    with pytest.raises(InputError, match="only 3 different inputs"):
        family(save("g.npz", native(rng.random(40), u[:, :3])), independent=True).problem()


def test_repeated_samples_stay_in_one_split_and_count_once(save, family, drawn, cell, rng):
    a = rng.random((30, 8)).repeat(2, axis=0)
    path = save("f.npz", a=a, b=a + rng.random((60, 1)))
    ids = [
        set(drawn(family(path, **PAIRS), s).ids.flatten().tolist())
        for s in ("train", "validation", "holdout", "test")
    ]
    assert sum(map(len, ids)) == len(set.union(*ids)) == 30
    record = cell(path, **PAIRS)
    assert record.certificate.terms["n"] == 3 and "leaves 30 draws" in record.warnings[0]


@pytest.mark.parametrize(("given", "length", "hop"), [(1, 2, 1), (2, 5, 1), (1, 4, 3), (3, 4, 2)])
def test_windows_of_a_trajectory_stay_in_one_split(save, family, drawn, rng, given, length, hop):
    trajectories = np.arange(20)[:, None, None] + rng.random((20, 12, 8))
    starts = range(0, 13 - length, hop)
    windows = rng.permutation(np.concatenate([trajectories[:, s : s + length] for s in starts]))
    read = family(
        save("f.npy", data=windows), y={"key": "data", "axes": "sample t x"}, input_frames=given
    )
    sources = [
        set(drawn(read, s).y.floor().unique().tolist())
        for s in ("train", "validation", "holdout", "test")
    ]
    assert sum(map(len, sources)) == 20
    assert read.problem().unit == "group" and "windows" in read.caveats()[0]


def test_the_steps_of_one_trajectory_are_split_in_order(save, family, drawn, cell, rng):
    frames = np.arange(41)[:, None] + rng.random((41, 8))
    path = save("f.npz", a=frames[:-1], b=frames[1:])
    read = family(path, **PAIRS)
    assert drawn(read, "train").y.max() < drawn(read, "test").y.min()
    assert "one series in time" in verdict(cell(path, **PAIRS))
    assert not torch.isin(drawn(read, "test").inputs.u, drawn(read, "validation").y).any()
    order = rng.permutation(40)
    with pytest.raises(InputError, match=r"all samples are connected by those that share frames"):
        family(save("g.npz", a=frames[:-1][order], b=frames[1:][order]), **PAIRS).problem()
    steps = {"u": {"sample": [0, -1]}, "y": {"sample": [1, None]}}
    one = {n: {"key": "w", "axes": "sample x", "slice": cut} for n, cut in steps.items()}
    assert "one series in time" in verdict(cell(save("h.npz", w=frames), **one))


def test_samples_shared_with_the_test_file_leave_the_test(save, family, drawn, rng):
    a = rng.random((60, 8))
    path, test = save("f.npz", a=a[:40], b=a[:40] + 1), save("t.npz", a=a[35:], b=a[35:] + 1)
    scored = drawn(family(path, test_path=test, **PAIRS), "test").inputs.u
    np.testing.assert_array_equal(scored[:, 0, :, 0], a[40:].astype("f4"))
    with pytest.raises(InputError, match="no sample is left to test on"):
        family(path, test_path=path, **PAIRS).problem()


@pytest.fixture
def viscosities(save, rng):
    """Three files of one operator each, in which y = nu u."""
    for nu, name in ((0.5, "0.5"), (1e-8, "1.e-8"), (2, "2")):
        a = 1 + rng.random((20, 8))
        path = save(f"run_Nu{name}.h5", {"a": a, "b": nu * a, "attrs/viscosity": nu})
    return path.with_name("run_*.h5")


@pytest.mark.parametrize(
    "source",
    [
        {"alpha": {"key": "attrs/viscosity"}},
        {"alpha": {"key": "name/Nu"}},
        {"alpha_by_file": {"*0.5.h5": 0.5, "*e-8.h5": "1e-8", "run_Nu2.h5": [2]}},
    ],
)
def test_files_form_one_family(family, drawn, viscosities, source):
    for split in ("operator", "function"):
        read = family(viscosities, split=split, **PAIRS, **source)
        operators = []
        for samples in (drawn(read, name) for name in ("train", "validation", "test")):
            torch.testing.assert_close(
                samples.y, samples.inputs.alpha[:, None] * samples.inputs.u, rtol=1e-6, atol=0
            )
            operators.append(set(samples.inputs.alpha.flatten().tolist()))
        assert len(operators[0] | operators[2]) == 3
        assert operators[0].isdisjoint(operators[2]) == (split == "operator")
        assert read.problem().unit == split and not read.problem().iid_operators


def test_several_files_must_say_which_operators_they_hold(family, viscosities):
    with pytest.raises(InputError, match=r"nothing says which operator.*name/Nu"):
        family(viscosities, **PAIRS).problem()
    shards = family(sorted(viscosities.parent.glob("run*")), alpha=[], **PAIRS)
    assert (shards.problem().unit, shards.size("train")) == ("function", 36)


def test_a_preset_takes_alpha_from_the_attributes_that_differ(save, family, drawn, rng):
    for nu in (1, 2):
        arrays = {
            "tensor": rng.random((5, 3, 8)),
            "x-coordinate": X,
            "attrs/Nu": nu,
            "attrs/rho": 7,
        }
        path = save(f"ReacDiff_{nu}.hdf5", arrays)
    read = family(path.with_name("Reac*"))
    alphas = [drawn(read, split).inputs.alpha.flatten().tolist() for split in ("train", "test")]
    assert sorted(alphas) == [[1], [2]]
    assert f"the test is on ReacDiff_{alphas[1][0]:g}.hdf5" in read.caveats()[-1]


def test_a_test_file_at_another_resolution_is_scored_there_and_not_certified(
    save, family, drawn, cell, rng
):
    def lines(name, nodes):
        a = rng.random((40, 1)) + rng.random((40, 1)) * np.linspace(0, 1, nodes)
        return save(name, a=a, b=2 * a), a

    (path, _), (same, _), (fine, a) = lines("f.npz", 5), lines("same.npz", 5), lines("fine.npz", 12)
    test = drawn(family(path, test_path=fine, **PAIRS), "test")
    np.testing.assert_allclose(test.inputs.u[:, 0, :, 0], np.linspace(a[:, 0], a[:, -1], 5).T, 1e-5)
    np.testing.assert_allclose(test.y[:, 0, :, 0], 2 * a, 1e-6)
    record = cell(path, ["kernel"], test_path=fine, **PAIRS)
    assert record.metrics["rel_l2"] < 0.02
    assert "declined" in verdict(record) and "12 against 5" in verdict(record)
    assert "other sensors of u (12 against 5" in record.warnings[0]
    assert "same.npz is taken to be drawn alike" in verdict(cell(path, test_path=same, **PAIRS))


def test_a_test_file_may_have_points_for_each_function(save, cell, rng):
    path = save("f.npz", native(rng.random(30), rng.random((30, 2, 8))))
    arrays = native(rng.random(5), rng.random((5, 2, 8))) | {"x": rng.random((5, 2, 8, 1))}
    record = cell(path, test_path=save("test.npz", arrays))
    assert record.status == "ok" and "other query points" in verdict(record)


def test_changing_test_targets_leaves_the_model_unchanged(save, tmp_path, rng):
    a, b = rng.random((2, 50, 8))
    fields = {name: field | {"test_key": f"{field['key']}_test"} for name, field in PAIRS.items()}
    records, weights = [], []
    for scale in (0, 1000, 2000):
        path = save("f.npz", a=a[:40], b=b[:40], a_test=a[40:], b_test=scale * b[40:])
        suite = {
            "datasets": [{"family": "file", "settings": {"path": path, **fields}}],
            "models": ["mno"],
        }
        records += run(suite | {"training": {"steps": 10}, "bounds": []}, tmp_path / str(scale))
        (file,) = (tmp_path / str(scale)).rglob("*.safetensors")
        weights.append({k: t for k, t in load_file(file).items() if k.startswith("state.")})
    torch.testing.assert_close(weights[0], weights[2], rtol=0, atol=0)
    # Scores are in the units of the file.
    assert records[2].metrics["mse"] == pytest.approx(2000**2 * np.mean(b[40:] ** 2), rel=0.01)


def test_a_large_mean_and_a_constant_channel_train(save, cell, rng):
    a = np.stack([1e4 + 0.1 * rng.normal(size=(60, 8)), np.full((60, 8), 3)], -1).astype("f4")
    axes = "sample x channel"
    path = save("f.npz", a=a, b=a[:, ::-1])
    record = cell(path, ["mno"], u={"key": "a", "axes": axes}, y={"key": "b", "axes": axes})
    assert record.status == "ok" and record.metrics["mse"] < 0.01


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.integers(1, 30), st.integers(3, 6), st.floats(0.01, 0.3), st.floats(0, 0.3), st.booleans()
)
def test_splits_share_nothing_and_lose_nothing(
    save, family, drawn, n_alpha, n_u, test, holdout, hdf5
):
    rng = np.random.default_rng(n_alpha)
    arrays = native(rng.random(n_alpha), rng.random((n_alpha, n_u, 8)))
    read = family(save("f.h5" if hdf5 else "f.npz", arrays), test=test, holdout=holdout)
    splits = [drawn(read, s) for s in ("train", "validation", "holdout", "test") if read.size(s)]
    u = torch.cat([samples.inputs.u.flatten() for samples in splits])
    np.testing.assert_array_equal(u.sort().values, np.sort(arrays["u"].astype("f4"), axis=None))
    for samples in splits:
        torch.testing.assert_close(samples.y, 1 + samples.inputs.alpha[:, None] * samples.inputs.u)
    last = read.draw(Draw(n_alpha=1, start=read.size("train") - 1))
    assert torch.equal(last.y, splits[0].y[-1:])


def test_rounded_copies_leave_a_small_test_file(save, family, rng):
    a = rng.normal(size=(2020, 8))
    test = save("t.npz", a=np.r_[a[:30].round(4), a[2000:]], b=rng.random((50, 8)))
    assert (
        family(save("f.npz", a=a[:2000], b=a[:2000] ** 2), test_path=test, **PAIRS).size("test")
        == 20
    )


@pytest.mark.parametrize("group", ["run", None])
@pytest.mark.parametrize(("first", "left"), [(20, 10), (100, 20)])
def test_run_numbers_in_a_test_file_count_if_the_inputs_agree(
    save, family, rng, group, first, left
):
    """The test has the runs 20 to 49, or twenty new ones that are numbered from 20."""
    centres = rng.normal(size=(120, 8))

    def runs(name, rows, numbers):
        a = (centres[rows, None] + 0.3 * rng.normal(size=(len(numbers), 5, 8))).reshape(-1, 8)
        return save(name, a=a, b=a**2, run=np.repeat(numbers, 5))

    path = runs("f.npz", slice(40), np.arange(40))
    test = runs(
        "t.npz",
        slice(first, 120 if first > 40 else 50),
        np.arange(20, 40) if first > 40 else np.arange(20, 50),
    )
    assert family(path, test_path=test, group=group, **PAIRS).size("test") == left


def test_a_label_for_each_run_says_that_few_inputs_or_tight_modes_are_meant(save, family, rng):
    for count in (3, 8):
        a = rng.normal(size=(count, 8))[rng.integers(count, size=200)]
        a = a * (1 + (count > 3) * 0.01 * rng.random((200, 1)))
        path = save("f.npz", a=a, b=a + rng.random((200, 1)), run=np.arange(200))
        read = family(path, group="run", **PAIRS)
        assert read.size("test") == 40 and read.problem().iid_operators
        assert ("for their 3 inputs only" in read.problem().scope) == (count == 3)
