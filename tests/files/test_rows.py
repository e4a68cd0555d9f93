"""A stated split is the one that NumPy's slices give, or it is refused."""

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import mnobench
from mnobench import InputError
from mnobench.api import Draw
from support import run

PAIR = {"u": {"key": "f", "axes": "sample x"}, "y": {"key": "p", "axes": "sample x"}}
ROWS = {"train": [0, 60], "test": [-20, None]}
SPLITS = ("train", "validation", "holdout", "test")


@pytest.fixture
def arrays(rng):
    return {key: rng.normal(size=(100, 12)).astype("f4") for key in "fp"}


@pytest.fixture
def rows_in(drawn):
    """The rows of `targets` that a split has, in its order."""

    def find(read, split, targets):
        if not read.size(split):
            return []
        numbers = {row.tobytes(): i for i, row in enumerate(targets.astype("f4"))}
        return [numbers[row.tobytes()] for row in drawn(read, split).y.flatten(0, 1).numpy()]

    return find


def test_any_slices_are_taken_exactly_or_refused(save, family, arrays, rows_in):
    path = save("d.npz", arrays)
    end = st.none() | st.integers(-104, 104)
    cuts = st.lists(st.integers(0, 100), min_size=8, max_size=8).map(sorted)
    apart = cuts.map(lambda c: [(c[i], c[i + 1] - 100 or None) for i in range(0, 8, 2)])

    @given(
        apart.flatmap(st.permutations),
        st.dictionaries(st.sampled_from(SPLITS), st.tuples(end, end), max_size=1),
    )
    @example([(0, -99), (1, -98), (2, -97), (3, -96)], {})
    def check(spans, changes):
        rows = dict(zip(SPLITS, spans, strict=True)) | changes
        wanted = {split: list(range(100)[slice(*span)]) for split, span in rows.items()}
        every = [row for own in wanted.values() for row in own]
        inside = all(abs(end or 0) <= 100 for span in rows.values() for end in span)
        read = family(path, **PAIR, rows=rows, independent=True)
        if not (inside and all(wanted.values()) and len(set(every)) == len(every)):
            with pytest.raises(InputError, match="rows"):
                read.problem()
            return
        assert {split: sorted(rows_in(read, split, arrays["p"])) for split in SPLITS} == wanted
        assert rows_in(read, "test", arrays["p"]) == wanted["test"]

    check()


def test_validation_and_holdout_come_out_of_train(save, family, arrays, rows_in):
    read = family(save("d.npz", arrays), **PAIR, rows=ROWS, independent=True, holdout=0.25)
    train, validation, holdout = (rows_in(read, split, arrays["p"]) for split in SPLITS[:3])
    assert (len(train), len(validation), len(holdout)) == (39, 6, 15)
    assert sorted(train + validation + holdout) == list(range(60))
    assert read.problem().iid_operators and read.test_shift() is None


def test_train_is_the_rest_by_default(save, family, arrays, rows_in):
    rows = {"test": [0, 10], "validation": [10, 15]}
    read = family(save("d.npz", arrays), **PAIR, rows=rows, holdout=0)
    assert sorted(rows_in(read, "train", arrays["p"])) == list(range(15, 100))


def test_a_run_scores_the_stated_rows_and_certifies(save, arrays, tmp_path):
    rows = ROWS | {"validation": [60, 65], "holdout": [65, 80]}
    settings = {"path": save("d.npz", arrays), **PAIR, "rows": rows, "independent": True}
    suite = {"datasets": [{"family": "file", "settings": settings}], "models": ["mean"]}
    (record,) = run(suite | {"bounds": ["holdout"]}, tmp_path / "out")
    p = arrays["p"]
    assert record.metrics["mse"] == pytest.approx(((p[80:] - p[:60].mean(0)) ** 2).mean(), rel=1e-5)
    assert [bound.status for bound in record.bounds] == ["ok"]


def test_rows_are_part_of_the_id(save, arrays):
    settings = {"path": save("d.npz", arrays), **PAIR}
    cards = ({}, {"rows": None}, {"rows": ROWS}, {"rows": ROWS | {"train": [1, 61]}})
    ids = [mnobench.dataset({"family": "file", "settings": settings | more}).id for more in cards]
    assert ids[0] == ids[1] and len(set(ids)) == 3


def test_rows_count_through_files_and_in_test_files(save, family, arrays, rows_in):
    parts = zip("abc", (slice(30), slice(30, 70), slice(70, 100)), strict=True)
    a, b, c = (save(f"{n}.npz", {k: v[part] for k, v in arrays.items()}) for n, part in parts)
    rows = {"train": [20, 50], "validation": [-5, None], "test": [2, 12]}
    read = family([a, b], **PAIR, alpha=[], test_path=c, rows=rows, holdout=0)
    found = [sorted(rows_in(read, split, arrays["p"])) for split in SPLITS]
    assert found == [[*range(20, 50)], [*range(65, 70)], [], [*range(72, 82)]]
    assert list(read.caveats()) == []


def test_rows_count_operators_along_their_axis(save, family, drawn, rng):
    alpha, u = rng.normal(size=(30, 2)).astype("f4"), rng.normal(size=(30, 3, 8))
    path = save("d.npz", alpha=alpha, u=u, x=np.arange(8.0), y=u * alpha[:, :1, None])
    test = drawn(family(path, rows={"test": [-4, None]}), "test")
    np.testing.assert_array_equal(test.inputs.alpha[:, 0], alpha[-4:])
    assert test.y.shape[:2] == (4, 3)


def test_a_dropped_row_of_a_table_moves_no_other(tmp_path, family, rng, rows_in):
    values = rng.normal(size=(40, 3)).round(5)
    lines = [",".join(map(str, row)) for row in values]
    lines[3], lines[35] = "?,1,2", "1,,2"
    (tmp_path / "t.csv").write_text("\n".join(["a,b,c", *lines]))
    rows = {"train": [0, 30], "test": [30, 40]}
    read = family(tmp_path / "t.csv", "table", outputs="c", missing="drop", rows=rows)
    assert rows_in(read, "test", values[:, 2:]) == [30, 31, 32, 33, 34, 36, 37, 38, 39]


def test_a_part_of_the_test_is_picked_at_random(save, family, arrays):
    read = family(save("d.npz", arrays), **PAIR, rows=ROWS)
    part = read.draw(Draw(split="test", n_alpha=5, total=5)).y[:, 0, 0, 0].numpy()
    assert np.isin(part, arrays["p"][80:, 0]).all() and {*part} != {*arrays["p"][80:85, 0]}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"rows": {"train": [0, 81], "test": [-20, None]}}, "train and test share the rows 80 to"),
        ({"rows": {"test": [90, 110]}}, r"rows.test: \[90, 110\] reaches beyond the 100 rows of d"),
        ({"rows": {"test": [-20, 0]}}, r"rows.test: \[-20, 0\] selects no sample"),
        ({"rows": {"test": [0, None]}}, "no row of d.npz to train on"),
        ({"rows": {"train": [0, 50]}}, 'the key "test" is required'),
        ({"rows": {"test": 20}}, r"rows.test: expected \[start, stop\]"),
        ({"rows": {"test": [0.8, 1]}}, "rows.test.*integer"),
        ({"rows": {"tests": [0, 5]}}, 'Did you mean "test"'),
        ({"rows": ROWS, "test": 0.2}, "test: a share has no effect"),
        ({"rows": ROWS | {"holdout": [60, 70]}, "holdout": 0.1}, "holdout: a share has no effect"),
    ],
)
def test_bad_rows_are_refused(save, family, arrays, settings, message):
    with pytest.raises(InputError, match=message):
        family(save("d.npz", arrays), **PAIR, **settings).problem()


def leaky(kind, arrays, rng):
    """Arrays and settings in which the rows 7 and 90 are related."""
    if kind == "group":
        return arrays | {"run": np.where(np.arange(100) == 90, 7, np.arange(100))}, {"group": "run"}
    if kind == "overlap":
        fields = rng.normal(size=(100, 400))
        fields[90, :200] = fields[7, 200:]
        return arrays | {"f": fields}, {}
    for values in arrays.values():
        values[90] = values[7] if kind == "copy" else values[7, ::-1]
    return arrays, {}


@pytest.mark.parametrize("kind", ["copy", "flip", "group", "overlap"])
def test_related_samples_on_both_sides_are_refused(save, family, arrays, rng, kind):
    arrays, more = leaky(kind, arrays, rng)
    path = save("d.npz", arrays)
    with pytest.raises(InputError, match=r"row 7 \(train\) and row 90 \(test\) belong together"):
        family(path, **PAIR, **more, rows=ROWS, independent=True).problem()
    apart = {"train": [0, 60], "test": [60, 80]}
    assert family(path, **PAIR, **more, rows=apart, independent=True).problem().iid_operators


def test_a_copy_in_a_test_file_is_refused(save, family, arrays):
    test = save("t.npz", {key: values[[70, 71, 5]] for key, values in arrays.items()})
    with pytest.raises(InputError, match=r"row 5 \(train\) and row 2 \(test\)"):
        family(save("d.npz", arrays), **PAIR, test_path=test, rows={"train": [0, 60]}).problem()


def test_operators_that_share_their_inputs_are_refused(save, family, rng):
    alpha, u = rng.normal(size=(30, 1)), rng.normal(size=(1, 20, 8)).repeat(30, 0)
    path = save("d.npz", alpha=alpha, u=u, x=np.arange(8.0), y=u + alpha[..., None])
    with pytest.raises(InputError, match="have the same input"):
        family(path, rows={"test": [-5, None]}, independent=True).problem()


def test_windows_must_not_overlap_across_the_cut(save, family, rng):
    frames = rng.normal(size=(103, 16))
    path = save("w.npy", data=np.stack([frames[i : i + 4] for i in range(100)]))
    y = {"axes": "sample t x"}
    with pytest.raises(InputError, match="overlap in time"):
        family(path, y=y, rows={"test": [80, None]}).problem()
    read = family(path, y=y, rows={"train": [0, 77], "test": [80, None]}, independent=True)
    assert read.size("test") == 20 and not read.problem().iid_operators


def test_a_leak_runs_as_stated_only_without_a_certificate(save, arrays, tmp_path):
    for values in arrays.values():
        values[[90, 91]] = values[7]
    rows = ROWS | {"validation": [60, 70]}
    settings = {"path": save("d.npz", arrays), **PAIR, "rows": rows, "independent": False}
    suite = {"datasets": [{"family": "file", "settings": settings}], "models": ["mean"]}
    (record,) = run(suite | {"bounds": ["holdout"]}, tmp_path / "out")
    p = arrays["p"]
    assert record.metrics["mse"] == pytest.approx(((p[80:] - p[:60].mean(0)) ** 2).mean(), rel=1e-5)
    assert [bound.status for bound in record.bounds] == ["skipped"]
    assert any("the stated split leaks" in warning for warning in record.warnings)


def test_copies_within_the_test_count_once_and_say_so(save, family, arrays):
    for values in arrays.values():
        values[90] = values[91]
    read = family(save("d.npz", arrays), **PAIR, rows=ROWS, independent=True)
    assert read.size("test") == 19
    assert any("not the plain mean over its 20 stated" in note for note in read.caveats())


@pytest.mark.parametrize(
    ("part", "source"), [(slice(80, 100), "training"), (slice(60, 80), "hold")]
)
def test_a_test_unlike_the_other_rows_is_not_certified(save, family, arrays, part, source):
    arrays["p"][part] *= 5
    rows = ROWS | {"holdout": [60, 80]}
    read = family(save("d.npz", arrays), **PAIR, rows=rows, independent=True)
    assert source in read.test_shift() and "`rows`" in read.test_shift()


def test_values_that_recur_by_chance_are_no_overlap(save, family, rng):
    """float32 has few numbers near 20, so smooth fields there share pairs of neighbours."""
    modes = np.cos(np.pi * np.outer(np.arange(1, 9), np.linspace(0, 1, 1024)))
    f = 20 + 0.002 * rng.normal(size=(300, 8)) @ modes
    path = save("d.npz", f=f, p=rng.normal(size=(300, 8)))
    read = family(path, **PAIR, rows={"test": [-100, None]}, independent=True)
    assert read.size("test") == 100 and read.problem().iid_operators


def test_a_single_trajectory_has_no_rows(save, rng):
    settings = {"path": save("f.npy", data=rng.normal(size=(100, 8))), "y": {"axes": "t x"}}
    card = {"family": "file", "settings": settings | {"rows": ROWS}, "rollout": {"horizon": 4}}
    with pytest.raises(InputError, match="rows: a single trajectory"):
        mnobench.dataset(card)
