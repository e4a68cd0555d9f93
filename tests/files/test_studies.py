"""A solver's output as it lies on disk. Scores are compared with NumPy's on the same arrays."""

import json
import re
import shutil
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

import mnobench
from files import solver_output as out
from mnobench import InputError
from mnobench.api import Draw, Rollout
from mnobench_files.gathering.runs import as_runs
from mnobench_files.readers.meshes import child

MESH = out.plate()
FRAMES = {"key": "p", "axes": "t point"}


def run(settings, model="persistence", **keys):
    card = {"name": "own", "family": "file", "settings": settings, **keys}
    suite = {"datasets": [card], "models": [model], "bounds": [], "training": {"steps": 3}}
    return mnobench.run(suite, out="out", workers=0, debug=True).iloc[0]


def write_runs(name="Re_{re}/step_{step}.vtu", count=8, frames=12):
    """Returns the trajectories by their Reynolds number."""
    runs = {}
    for number in range(count):
        re_ = 50 * (number + 1)
        runs[re_] = np.array([out.wave(MESH.points, t / 10, number) for t in range(frames)])
        for step, values in enumerate(runs[re_]):
            out.saved(MESH, "study/" + name.format(re=re_, step=5 * step, k=number), p=values)
    return runs


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@given(
    st.sampled_from(
        [
            "run_{r}/step_{s}.vtu",
            "Re{r}_{s:04}.h5",
            "run{r}_t{s}.vtu",
            "T_{r}/sol-{s:03}.vtk",
            "t{s}_Re{r}.csv",
            "case{r}/{s}/line_2d.csv",
            "nu={r}/out_ts_{s}_t_{s}.500.vtu",
        ]
    ),
    st.lists(st.integers(0, 300), min_size=1, max_size=3, unique=True),
    st.lists(st.integers(0, 2000), min_size=2, max_size=6, unique=True),
)
@settings(max_examples=60, derandomize=True, deadline=None)
def test_files_are_grouped_by_run_and_ordered_by_their_step(name, runs, steps):
    def path(r, s):
        return Path("/data/v2", name.format(r=r, s=s))

    found = as_runs([path(r, s) for s in steps for r in runs], "name")
    assert [each.paths for each in found] == [
        tuple(path(r, s) for s in sorted(steps)) for r in runs
    ]


@pytest.mark.parametrize(
    "name", ["case{r}_sol{s}.vtu", "t{r}_{s:04}.vtu", "iter_{r}/sol_{s}.vtu", "{s}/run{r}.vtu"]
)
def test_where_two_numbers_could_count_the_frames_it_asks(name):
    paths = [Path(name.format(r=r, s=s)) for r in (1, 2) for s in (1, 2, 3)]
    with pytest.raises(InputError, match="Which counts the frames"):
        as_runs(paths, "name")
    if "sol" in name:
        assert [len(each.paths) for each in as_runs(paths, "name/sol")] == [3, 3]


def test_folders_of_steps_score_what_numpy_gives_and_are_parsed_once(monkeypatch):
    runs = write_runs()
    card = {"path": "study/Re_*/step_*.vtu", "alpha": {"key": "name/Re"}, "y": FRAMES}
    data = mnobench.dataset({"family": "file", "settings": card, "rollout": {}})
    tested = data.samples("test").inputs.alpha.ravel().tolist()
    assert data.problem.alpha.names == ["Re"] and data.problem.v.given_names == ["p"]
    assert data.problem.v.axes[0].extent == (0, 55) and len(data.problem.v.axes) == 3

    with monkeypatch.context() as patch:
        patch.setattr(child, "call", None)
        row = run(card, rollout={})
    assert row.rollout == pytest.approx(out.persistence([runs[re_] for re_ in tested]), 1e-5)
    assert (
        json.loads(next(Path("out/records").glob("*.json")).read_text())["examples"][0]["channel"]
        == "p"
    )

    Path("study/Re_400").rename("study/Re_900")
    assert run(card, rollout={}).dataset_id != row.dataset_id
    out.saved(MESH, "study/Re_50/step_5.vtu", p=np.full(MESH.n_points, 7.0))
    again = mnobench.dataset({"family": "file", "settings": card, "rollout": {}})
    assert any((again.samples(split).y == 7).any() for split in ("train", "validation", "test"))


def test_runs_that_start_from_one_file_are_still_new_to_a_model():
    write_runs(frames=3)
    for folder in list(Path("study").iterdir())[1:]:
        shutil.copy(next(Path("study").iterdir()) / "step_0.vtu", folder)
    card = {"path": "study/*/*.vtu", "alpha": {"key": "name/Re"}, "y": FRAMES}
    assert run(card, rollout={}).n_test == 2


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda path: path.unlink(), "one spacing in time"),
        (lambda path: out.saved(out.plate(width=2), path, p=np.ones(12)), "points differs"),
        (lambda path: out.saved(out.plate(5), path, p=np.ones(15)), "refined in time"),
        (lambda path: out.saved(MESH, path, q=np.ones(12)), 'expected the key "p"; found .*q'),
    ],
)
def test_a_frame_that_does_not_fit_is_named(spoil, said):
    write_runs(count=1, frames=30)
    spoil(Path("study/Re_50/step_100.vtu"))
    with pytest.raises(InputError, match=said):
        run({"path": "study/*/step_*.vtu", "y": FRAMES}, rollout={})


def test_arrays_that_could_be_frames_or_flat_grids_need_a_word(family, rng):
    frames = rng.normal(size=(5, 4, 4))
    for step, frame in enumerate(frames):
        np.save(f"u{step}.npy", frame)
    keys = {"y": {"axes": "x y t"}, "score_inputs": True}
    with pytest.raises(InputError, match="could be one frame"):
        family("u*.npy", y={"axes": "t x y"}).problem()
    pool = family("u*.npy", frames_by="name", **keys).pools[0]
    np.testing.assert_allclose(pool.read("y", np.zeros(1, int)).ravel(), frames.ravel(), 1e-6)


def test_netcdf_files_of_several_frames_are_joined_at_their_own_times(family, rng):
    values, times = rng.normal(size=(6, 3)), 7 + np.arange(6) / 4
    for part in range(3):
        own = slice(2 * part, 2 * part + 2)
        data = xarray.Dataset(
            {"w": (("x", "time"), values[own].T)}, {"time": times[own], "x": [1, 2, 4]}
        )
        data.to_netcdf(f"day_2020-01-{29 + part}.nc", engine="h5netcdf")
    read = family("day_*.nc", y={"key": "w", "axes": "x t"}, frames_by="name", score_inputs=True)
    np.testing.assert_allclose(
        read.pools[0].read("y", np.zeros(1, int)).ravel(), values.ravel(), 1e-6
    )
    assert read.pools[0].spaces["y"].points.tolist() == [[t, x] for t in times for x in (1, 2, 4)]


@pytest.mark.parametrize(("role", "gone"), [("y", 0), ("y", 4), ("u", 0)])
def test_frames_of_two_arrays_are_paired_by_their_numbers(role, gone, family, rng):
    for number, step, name in np.ndindex(3, 5, 2):
        Path(f"run{number}").mkdir(exist_ok=True)
        np.save(f"run{number}/{'pq'[name]}_step{step}.npy", rng.normal(size=4))
    p, q = ({"path": f"run*/{name}_step*.npy", "axes": "t x"} for name in "pq")
    keys = {"y": [p, q]} if role == "y" else {"y": p, "u": q}
    assert len(family([], **keys).pools[0]) == 3
    Path(f"run1/q_step{gone}.npy").unlink()
    with pytest.raises(InputError, match=r"run1/q_step.*would be paired with the frames 0 to 4"):
        family([], **keys).problem()


def test_columns_in_another_order_are_not_taken_for_the_same(family, rng):
    for step in range(3):
        names = ["v", "u"] if step == 2 else ["u", "v"]
        pd.DataFrame(rng.normal(size=(5, 2)), columns=names).to_csv(f"s{step}.csv", index=False)
    frames = {"y": {"axes": "t x channel"}, "frames_by": "name"}
    for keys in (frames, {"y": {"axes": "x channel"}, "alpha": {"key": "name/s"}}):
        with pytest.raises(InputError, match=r"s2\.csv: data: expected the order of s0\.csv, u, v"):
            family("s*.csv", **keys).problem()


@pytest.mark.parametrize(
    ("names", "read"),
    [
        (["a-1", "a-2.5", "a-30"], [1, 2.5, 30]),
        (["a-1", "a1", "a2"], [-1, 1, 2]),
        (["a_-1", "a_-2", "a_-3"], [-1, -2, -3]),
        (["a1k", "a2k", "a3k"], [1, 2, 3]),
        (["a500", "a1k", "a2k"], "several units"),
        (["a_5mm", "a_2cm", "a_1m"], "several units"),
        (["a1,5", "a2,5", "a3"], "another decimal mark"),
        (["a_1_2", "a_1_5", "a_2_0"], "another decimal mark"),
        (["a_1", "a_1_5", "a_2"], "another decimal mark"),
        (["a_1_1", "a_1_2", "a_1_3"], "another decimal mark"),
        (["a12_0", "a12_5", "a13_0", "a13_5"], "another decimal mark"),
        (["a5_1", "a7_2", "a20_3"], [5, 7, 20]),
        (["a5_64", "a7_64", "a9_64"], [5, 7, 9]),
        (["a100_7", "a200_3", "a400_9"], [100, 200, 400]),
    ],
)
def test_a_number_in_a_name_is_read_beside_the_other_names(names, read, family, drawn):
    for number, name in enumerate(names):
        np.save(f"{name}.npy", [number, 7.0, 9.0])
    files = family("a*.npy", alpha={"key": "name/a"}, y={"axes": "x"}, validation=0.3)
    if isinstance(read, str):
        with pytest.raises(InputError, match=read):
            files.problem()
        return
    samples = drawn(files)
    found = zip(samples.y[:, 0, 0, 0].tolist(), samples.inputs.alpha.ravel().tolist(), strict=True)
    assert dict(found) == dict(enumerate(read))


def test_repeats_after_a_number_in_a_name_are_no_fraction(family):
    for a in (5, 7, 9):
        for repeat in range(3):
            np.save(f"a{a}_{repeat}.npy", [a, repeat, 9.0])
    files = family("a*.npy", alpha={"key": "name/a"}, y={"axes": "x"}, validation=0.3)
    samples = files.draw(Draw(split="train", n_alpha=files.size("train")))
    assert samples.inputs.alpha.ravel().tolist() == samples.y[:, 0, 0, 0].tolist()


def test_a_number_in_quotes_is_no_category(family, drawn):
    for number in range(1, 13):
        np.save(f"run_{number}.npy", number * np.arange(1.0, 5))
        Path(f"run_{number}.json").write_text(json.dumps({"nu": f"{number}e0"}))
    samples = drawn(family("run_*.npy", alpha={"key": "nu", "path": "run_*.json"}, y={"axes": "x"}))
    assert samples.inputs.alpha.ravel().tolist() == samples.y[:, 0, 0, 0].tolist()


class TestTableOfParameters:
    A = np.random.default_rng(1).uniform(1, 2, 12).round(4)
    SHUFFLED = np.random.default_rng(2).permutation(12)

    def write(self, table, name="run_{}.npy", start=1):
        for k, a in enumerate(self.A):
            Path(name.format(k + start)).parent.mkdir(exist_ok=True)
            np.save(name.format(k + start), a * np.arange(1, 5))
        table.to_csv("design.csv", index=table.index.name == "pandas", index_label="")
        alpha = {"key": "a", "axes": "sample", "path": "design.csv"}
        return {"path": name.format("*"), "alpha": alpha, "y": {"axes": "x"}}

    @pytest.mark.parametrize(
        ("column", "label", "name", "start"),
        [
            (None, None, "run_{}.npy", 0),
            (None, None, "sol-{}.npy", 1),
            ("run", int, "run_{}.npy", 101),
            ("Case ID", int, "c{}/u.npy", 1),
            ("job", "DP {}".format, "dp{}.npy", 1),
            ("file", "OUT_{}.npy".format, "out_{}.npy", 1),
            ("where", "s{}".format, "s{}/u.npy", 3),
            ("", int, "run_{}.npy", 0),
        ],
    )
    def test_each_run_gets_its_own_row(self, column, label, name, start, family, drawn):
        table = pd.DataFrame({"a": self.A})
        if column is not None:
            table = table.iloc[self.SHUFFLED].rename_axis("pandas" if column == "" else None)
        if column:
            table[column] = [label(k + start) for k in self.SHUFFLED]
        samples = drawn(family(**self.write(table, name, start)))
        assert len(samples) == 12
        np.testing.assert_allclose(samples.inputs.alpha.ravel(), samples.y[:, 0, 0, 0], 1e-6)

    @pytest.mark.parametrize(
        ("table", "said"),
        [
            ({"a": A[:11]}, "11 rows do not match the 12 runs"),
            (
                {"a": A, "id": np.arange(12)},
                r"column id, expected one row for .*run_12.npy; found none",
            ),
            ({"a": A, "run": [1, *range(1, 12)]}, "found 2"),
            (
                {"a": [*A, 1.5], "run": range(1, 14)},
                "1 of its 13 rows match no run, such as row 13",
            ),
            ({"a": [*A, 1.5]}, "13 rows do not match"),
            ({"a": A, "rank": SHUFFLED + 1}, "column rank, and differently in the order of the"),
            ({"a": A, "id": range(1, 13), "job": SHUFFLED + 1}, "differently by the column job"),
            (
                {"a": A, "id": range(1, 13), "output": [f"run_{k + 1}.npy" for k in SHUFFLED]},
                "differently by the column output",
            ),
        ],
    )
    def test_a_table_that_does_not_match_is_refused(self, table, said, family):
        with pytest.raises(InputError, match=said):
            family(**self.write(pd.DataFrame(table))).problem()

    def test_a_row_without_a_run_can_count_as_a_failure(self, family):
        card = self.write(pd.DataFrame({"a": self.A}))
        Path("run_5.npy").unlink()
        assert family(**card, missing="drop").failed_samples() == 1
        with pytest.raises(InputError, match="rows: whole files have failed"):
            family(**card, missing="drop", rows={"test": [6, 9]}).problem()

    def test_runs_whose_numbers_start_again_share_a_row_only_if_the_card_says_so(self, family):
        table = pd.DataFrame({"a": self.A, "run": range(1, 13)})
        for folder in ("old", "new"):
            card = self.write(table, folder + "/run_{}.npy") | {"path": "*/run_*.npy"}
        with pytest.raises(InputError, match=r"new/run_1\.npy shares its row"):
            family(**card).problem()
        card["alpha"]["match"] = "run"
        assert len(family(**card).pools[0]) == 24

    def test_a_negative_number_does_not_get_the_row_of_the_positive_one(self, family, drawn):
        card = self.write(pd.DataFrame({"a": self.A, "aoa": range(-5, 7)}), "aoa{}.npy", -5)
        samples = drawn(family(**card, missing="drop"))
        assert len(samples) == 12
        np.testing.assert_allclose(samples.inputs.alpha.ravel(), samples.y[:, 0, 0, 0], 1e-6)

    def test_a_test_whose_numbers_start_again_needs_a_table_of_its_own(self, family):
        card = self.write(pd.DataFrame({"a": self.A, "run": range(1, 13)}))
        Path("test").mkdir()
        np.save("test/run_1.npy", np.ones(4))
        with pytest.raises(InputError, match="a `test_path` of its own"):
            family(**card, test_path="test/run_*.npy").problem()

    def test_a_column_of_words_is_a_category(self, family, drawn):
        card = self.write(
            pd.DataFrame({"a": self.A, "wood": np.where(self.A > 1.5, "Oak", "ash ")})
        )
        card["alpha"] = [card["alpha"], card["alpha"] | {"key": "wood"}]
        read = family(**card)
        assert read.problem().alpha.names == ["a", "wood=ash", "wood=oak"]
        a, ash, oak = drawn(read).inputs.alpha[:, 0].T
        assert (oak == (a > 1.5)).all() and (ash == 1 - oak).all()


class TestUnequalLengths:
    def write(self, rng, lengths, *, as_files):
        runs = [rng.normal(size=(length, 16)).astype("f4") for length in lengths]
        with h5py.File("d.h5", "w") as file:
            for number, values in enumerate(runs):
                file[f"{number}/w"], file[f"{number}/t"] = (
                    values,
                    number + np.arange(len(values)) / 2,
                )
                np.save(f"run_{number}.npy", values)
        key = {"path": "run_*.npy"} if as_files else {"path": "d.h5"}
        y = {"axes": "t x"} if as_files else {"key": "*/w", "axes": "sample t x"}
        return runs, key | {"y": y}

    @pytest.mark.parametrize("as_files", [False, True])
    @pytest.mark.parametrize("history", [1, 2])
    def test_every_step_of_a_training_run_is_trained_on(self, as_files, history, rng):
        runs, card = self.write(rng, [5, 6, 9, 13, 7] * 4, as_files=as_files)
        data = mnobench.dataset(
            {"family": "file", "settings": card, "rollout": {"history": history}}
        )

        def steps(frames):
            return {frames[t : t + history + 1].tobytes() for t in range(len(frames) - history)}

        def seen(split):
            samples = data.samples(split)
            frames = np.concatenate([samples.inputs.u, samples.y], 2).reshape(-1, 5, 16)
            return set().union(*map(steps, frames))

        trained, tested = seen("train"), seen("test")
        own = [steps(frames) for frames in runs if steps(frames) & trained]
        assert trained == set().union(*own) and len(own) == len(data.samples("train"))
        assert tested == set().union(*(steps(f[:5]) for f in runs if steps(f) & tested))
        row = run(card, "resnet", rollout={"history": history})
        assert any("5 (" in note and "to 13 frames" in note for note in row.warnings)

    def test_one_early_stop_does_not_set_the_horizon(self, rng):
        _, card = self.write(rng, [3, *[9] * 11], as_files=True)
        entry = {"family": "file", "settings": card}
        with pytest.raises(InputError, match=r"3 \(.*run_0\.npy\) to 9 frames, so one early stop"):
            mnobench.dataset(entry | {"rollout": {}})
        assert mnobench.dataset(entry | {"rollout": {"horizon": 2}}).problem.v.grid == (2, 16)

    def test_without_a_rollout_it_asks_for_a_slice(self, rng, family):
        _, card = self.write(rng, [5, 6, 9] * 4, as_files=False)
        with pytest.raises(InputError, match=r"slice: \{t: \[0, 5\]\}"):
            family(**card).problem()
        v = family(**card, slice={"t": [0, 4]}).problem().v
        assert v.grid == (3, 16) and v.axes[0].extent == (0.5, 1.5)

    def test_a_run_that_continues_the_tail_of_another_stays_with_it(self, rng, family):
        runs, card = self.write(rng, [12, 4] * 15, as_files=True)
        for number in range(1, 30, 2):
            np.save(f"run_{number}.npy", runs[number - 1][8:])
        sets = family(**card).for_rollout(Rollout()).splits.relations.sets
        assert (sets[::2] == sets[1::2]).all() and len(set(sets)) == 15


def test_coordinates_that_fall_keep_their_grid(family, drawn, rng):
    lat, lon = np.linspace(60, 30, 4), np.arange(3.0)
    field = rng.normal(size=(30, 1, 1)) + lat[:, None] + 100 * lon
    axes = ("run", "lat", "lon")
    data = xarray.Dataset({"f": (axes, 2 * field), "p": (axes, field)}, {"lat": lat, "lon": lon})
    data.to_netcdf("d.nc", engine="h5netcdf")
    read = family("d.nc", **{n: {"key": k, "axes": "sample y x"} for n, k in ("uf", "yp")})
    samples, v = drawn(read), read.problem().v
    assert v.grid == read.problem().u.grid == (3, 4)
    rest = samples.y[:, 0, :, 0] - (v.points @ v.points.new_tensor([100, 1]))
    assert (rest.std(1) < 1e-4).all() and (samples.inputs.u == 2 * samples.y).all()


@pytest.mark.parametrize(("bent", "names"), [(0.0, "xz"), (0.1, "xyz")])
def test_a_coordinate_is_left_out_only_if_no_sample_varies_in_it(bent, names, family, rng):
    for number in range(12):
        nodes = MESH.points[:, [0, 2, 1]] + [0, 0.5, 0]
        nodes[:, 1] += bent * (number == 11) * nodes[:, 0]
        np.savez(f"Re_{number}.npz", points=nodes, p=rng.normal(size=12))
    read = family("Re_*.npz", alpha={"key": "name/Re"}, y={"key": "p", "axes": "point"})
    assert "".join(axis.name for axis in read.problem().v.axes) == names


def steady_runs(name, table=None):
    a = np.random.default_rng(0).uniform(1, 2, 12).round(3)
    for k in range(12):
        path = Path("study", name.format(k=k + 1, a=a[k]))
        out.saved(MESH, path, p=a[k] * out.wave(MESH.points, 0), mask=np.ones(12))
        if table == "json":
            path.with_name("input.json").write_text(json.dumps({"flow": {"a": a[k]}, "steps": 9}))
    if table == "xlsx":
        pd.DataFrame({"id": range(1, 13), "a": a})[::-1].to_excel("study/design.xlsx", index=False)


def series():
    for k in range(8):
        Path(f"study/nu={k + 2}").mkdir(parents=True)
        frames = [out.wave(MESH.points, t / 5, k) for t in range(4)]
        out.write_pvd(Path(f"study/nu={k + 2}/flow.pvd"), MESH, frames, range(4))


def snapshots():
    Path("study").mkdir()
    for step in range(30):
        rows = np.c_[MESH.points[:, :2], out.wave(MESH.points, step / 10)]
        np.savetxt(f"study/time_{step / 10}.dat", rows, header="x y p")


@pytest.mark.parametrize(
    ("write", "alpha", "steps"),
    [
        (lambda: write_runs(frames=3), ["Re"], True),
        (lambda: write_runs("run{k}/sol-{step:04}.vtk", frames=3), [], True),
        (series, ["nu"], True),
        (snapshots, [], True),
        (lambda: steady_runs("run_{k}.vtu", "xlsx"), ["a"], False),
        (lambda: steady_runs("case{k}/result.vtu", "json"), ["a"], False),
        (lambda: steady_runs("Ma_{a}.vtu"), ["Ma"], False),
    ],
)
def test_inspecting_a_folder_ends_with_a_suite_that_runs(write, alpha, steps, cli):
    write()
    status, printed, _ = cli("data", "inspect", "study")
    assert status == 0 and "Save this" in printed, printed
    (card,) = yaml.safe_load(printed[printed.index("\ndatasets:") :])["datasets"]
    problem = mnobench.dataset(card).problem
    assert (problem.alpha.given_names, problem.v.given_names) == (alpha, ["p"])
    assert ("rollout" in card) == steps
    assert run(card["settings"], "mno", **{"rollout": {}} if steps else {}).status == "ok"


def test_inspecting_asks_what_the_names_leave_open(cli):
    steady_runs("sol_{k}.vtu")
    printed = cli("data", "inspect", "study")[1]
    assert printed.count("?") == 1 and re.search(r"time step.*which table.*\?\n$", printed)


def test_a_surrogate_says_what_its_inputs_are_and_why_it_has_no_band(cli):
    table = TestTableOfParameters()
    card = table.write(pd.DataFrame({"a": table.A, "wood": ["oak", "ash"] * 6}))
    card["alpha"] = [card["alpha"], card["alpha"] | {"key": "wood"}]
    own = {"name": "own", "family": "file", "settings": card, "folds": 3}
    suite = {"datasets": [own], "models": ["mean"], "bounds": ["holdout", "band"]}
    Path("s.yaml").write_text(yaml.safe_dump(suite))
    assert "no band: needs to know how" in cli("run", "s.yaml", "--workers", 0, "--out", "out")[1]
    saved = mnobench.load_model(mnobench.load("out").model_path.item())
    with pytest.raises(InputError, match="A category is one number for each"):
        saved.predict(alpha=[[1.5, "oak"]])
    with pytest.raises(InputError, match=r"alpha: .* a, wood=ash, wood=oak"):
        saved.predict(alpha=[[1.5, 1]])
