"""Files that could be misread as a different problem from the one that their user means."""

import hashlib
import json
from pathlib import Path

import h5py
import numpy as np
import pytest
import torch
import xarray
import yaml

from mnobench import InputError
from mnobench.api import Rollout

LINE = {"axes": "sample x"}
PAIR = {"u": {"key": "f", **LINE}, "y": {"key": "p", **LINE}}


def notes(family):
    return "\n".join(family.caveats())


def test_inputs_and_targets_in_two_files_never_pass_for_the_identity(save, family, rng):
    paths = [save(f"{name}.npy", data=rng.normal(size=(20, 6))) for name in ("in", "out")]
    with pytest.raises(InputError, match="`u` a `path` of its own") as error:
        family(paths, u=LINE, y=LINE).problem()
    assert "alpha: []" not in str(error.value)
    assert "the target equals the input" in notes(family(paths, u=LINE, y=LINE, alpha=[]))
    assert "equals" not in notes(family(paths[1], u=LINE | {"path": paths[0]}, y=LINE))


def test_files_of_arrays_are_paired_by_name(tmp_path, save, family, drawn, rng):
    for number in (1, 2, 10):
        save(f"in_{number}.npy", data=(values := rng.normal(size=(8, 6))))
        save(f"out_{number}.npy", data=2 * values)
    settings = {"u": LINE | {"path": tmp_path / "in_*.npy"}, "y": LINE, "alpha": []}
    samples = drawn(family(tmp_path / "out_*.npy", **settings))
    assert samples.y.numel() == 144 and torch.equal(samples.y, 2 * samples.inputs.u)
    (tmp_path / "in_10.npy").rename(tmp_path / "in_3.npy")
    with pytest.raises(InputError, match="does not match"):
        family(tmp_path / "out_*.npy", **settings).problem()


def test_names_without_numbers_are_paired_by_their_words(tmp_path, save, family, rng):
    for name in ("a_in", "a_long_in", "a_out", "a_long_out", "in_b", "in_c", "out_b", "out_c"):
        save(f"{name}.npy", data=rng.normal(size=(8, 6)))

    def paired(inputs, targets):
        return family(tmp_path / targets, u=LINE | {"path": tmp_path / inputs}, y=LINE, alpha=[])

    assert len(paired("in_*", "out_*").pools[0]) == 16
    with pytest.raises(InputError, match="does not match"):  # the two lists sort differently
        paired("*_in.npy", "*_out.npy").problem()


def test_an_array_with_its_own_file_has_that_files_mask(save, family, drawn, rng):
    xy, values = rng.normal(size=(20, 6, 2)), rng.normal(size=(20, 6))
    field = {"key": "a", "axes": "sample point", "points": "xy", "mask": "real"}
    u, y = (
        field | {"path": save(f"{n}.npz", a=n * values, xy=xy, real=np.arange(6) < n)}
        for n in (3, 5)
    )
    samples = drawn(family([], u=u, y=y))
    assert (samples.inputs.sensor_mask.sum(2) == 3).all() and (samples.weights.sum(2) == 5).all()


def test_netcdf_arrays_that_the_card_would_transpose(tmp_path, family, rng):
    f, p = rng.normal(size=(2, 20, 4, 4))
    data = xarray.Dataset({"f": (("n", "lat", "lon"), f), "p": (("n", "lon", "lat"), p)})
    data.to_netcdf(path := tmp_path / "d.nc", engine="h5netcdf")
    u = {"key": "f", "axes": "sample y x"}
    with pytest.raises(InputError, match="one is transposed against the other"):
        family(path, u=u, y=u | {"key": "p"}).problem()
    assert family(path, u=u, y={"key": "p", "axes": "sample x y"}).problem().v.grid == (4, 4)


def test_a_test_that_would_take_the_points_of_the_training_samples(save, family, rng):
    arrays = dict(zip(("f", "p", "f2", "p2"), rng.normal(size=(4, 20, 6)), strict=True))
    path = save("d.npz", arrays, own=rng.normal(size=(20, 6, 2)), xy=rng.normal(size=(6, 2)))
    u, y = PAIR["u"] | {"test_key": "f2"}, {"key": "p", "test_key": "p2", "axes": "sample point"}
    for key, wrong in (("own", {"y": y | {"points": "own"}}), ("f", {"u": PAIR["u"]})):
        with pytest.raises(InputError, match=f"would take {key} from the training"):
            family(path, **{"u": u, "y": y | {"points": "xy"}} | wrong).problem()
    assert family(path, u=u, y=y | {"points": "xy"}).size("test") == 20


def test_a_forgotten_test_key_on_alpha_is_refused(save, family, drawn, rng):
    arrays = dict(zip(("f", "p", "f2", "p2"), rng.normal(size=(4, 20, 6)), strict=True))
    path = save("d.npz", arrays, nu=rng.random(20), nu2=2 + rng.random(20))
    fields = {name: field | {"test_key": f"{field['key']}2"} for name, field in PAIR.items()}
    alpha = {"key": "nu", "axes": "sample"}
    with pytest.raises(InputError, match="would take nu from the training"):
        family(path, alpha=alpha, **fields).problem()
    read = family(path, alpha=alpha | {"test_key": "nu2"}, **fields)
    assert drawn(read, "test").inputs.alpha.min() > 2


def test_a_name_whose_number_is_cut_short(tmp_path, save, family, rng):
    for name in ("nu0_01", "nu0_02"):
        save(f"{name}.npz", f=rng.normal(size=(8, 6)), p=rng.normal(size=(8, 6)))
    with pytest.raises(
        InputError, match=r"nu0_01.npz: name/nu: the name gives a whole number, or a"
    ):
        family(tmp_path / "nu*", **PAIR, alpha={"key": "name/nu"}).problem()


@pytest.mark.parametrize(
    ("shapes", "question"),
    [
        ({"x": (20, 9), "y": (20, 9), "u": (20, 9)}, "or the coordinates of u"),
        ({"x": (20, 2, 16), "y": (20, 2, 16)}, "or channels on a line"),
        ({"x": (20, 12, 16), "y": (20, 10, 16)}, "or channels on a line"),
    ],
)
def test_a_doubtful_guess_is_a_question(shapes, question, cli, save, family, rng):
    path = save("d.pt", {key: rng.normal(size=shape) for key, shape in shapes.items()})
    with pytest.raises(InputError, match=question):
        family(path).problem()
    assert question in cli("data", "inspect", path)[1].splitlines()[-1]


def test_a_guess_names_what_it_leaves_unused(save, family, rng):
    x, y = rng.normal(size=(2, 20, 16, 16))
    read = family(save("nsforcing_train_16.pt", x=x, y=y, mu=x[:, 0]))
    assert "x is taken for the input" in notes(read) and "unused: mu" in notes(read)
    assert [(axis.periodic, axis.extent) for axis in read.problem().v.axes] == [(True, (0, 1))] * 2


def test_frames_that_were_never_computed(save, family, rng):
    frames, y = rng.normal(size=(20, 8, 6)), {"key": "w", "axes": "sample t x"}
    assert "frames" not in notes(family(save("good.npz", w=frames), y=y))
    frames[:, 4:] = frames[:, 3:4]
    said = "frames 4 to 7 of every trajectory are copies of frame 3"
    assert said in notes(family(save("steady.npz", w=frames), y=y))
    frames[:, 4:] = 0
    with pytest.raises(InputError, match=r"4 to 7 of every.*zero.*slice: \{t: \[0, 4\]"):
        family(save("unwritten.npz", w=frames), y=y).problem()
    frames[:, 3] *= 1e-3
    assert "all zero" in notes(family(save("decayed.npz", w=frames), y=y))


def test_a_rollout_of_one_trajectory_refuses_its_unwritten_end(save, family, rng):
    frames = rng.normal(size=(100, 8)) * (np.arange(100) < 90)[:, None]
    read = family(save("d.npz", w=frames), y={"key": "w", "axes": "t x"})
    with pytest.raises(InputError, match="frames 90 to 99"):
        notes(read.for_rollout(Rollout(horizon=5)))


def test_a_nan_in_only_some_samples_is_an_error(save, family, drawn, rng):
    f, p = rng.normal(size=(2, 20, 6))
    for rows in (slice(0, 2), slice(7, 8)):
        faulty = p.copy()
        faulty[rows, 3] = np.nan
        with pytest.raises(InputError, match=f"at sample {rows.start};"):
            drawn(family(save("d.npz", f=f, p=faulty), **PAIR))


def test_pdebench_boundaries_are_part_of_the_operator(tmp_path, save, family, rng):
    for kind in ("periodic", "trans"):
        fields = {key: rng.normal(size=(10, 3, 8)) for key in ("density", "pressure", "Vx")}
        save(f"1D_CFD_Eta1.e-8_{kind}_Train.hdf5", fields | {"x-coordinate": np.arange(8) / 8})
    with pytest.raises(InputError, match=r"another operator.*boundaries"):
        family(tmp_path / "1D*").problem()
    problem = family(tmp_path / "1D*", alpha_by_file={"*periodic*": 0, "*trans*": 1}).problem()
    assert problem.alpha.channels == 1 and not problem.v.axes[1].periodic


def test_pdebench_incompressible_flow_as_far_as_it_is_written(tmp_path, save, family, drawn, rng):
    for number in range(3):
        velocity, particles = rng.normal(size=(4, 10, 4, 4, 2)), rng.normal(size=(4, 10, 4, 4, 1))
        velocity[:, 5:] = particles[:, 5:] = 0
        arrays = {"velocity": velocity, "particles": particles, "force": velocity[:, 1] + 1}
        arrays["t"] = np.tile(np.arange(10) * (np.arange(10) < 5), (4, 1))
        arrays |= {"attrs/latestIndex": 4, "attrs/config": f"NU: 0.01\nseed: {number}"}
        save(f"ns_incom_inhom_2d_512-{number}.h5", arrays)
    samples = drawn(read := family(tmp_path / "ns_*.h5"))
    assert samples.y.shape == (12, 1, 4 * 16, 3) and samples.y.all()
    assert read.problem().v.points[:, 1].unique().tolist() == [0.125, 0.375, 0.625, 0.875]
    assert "only 5 of its 10 frames" in notes(read)


def test_one_trajectory_is_called_that_and_the_advice_works(save, family, drawn, rng):
    frames = rng.normal(size=(40, 8))
    path = save("1D_Burgers.hdf5", {"tensor": frames, "x-coordinate": np.arange(8) / 8})
    with pytest.raises(InputError, match="holds one trajectory") as error:
        family(path).problem()
    advice = yaml.safe_load("\n".join(str(error.value).split("`")[1::2]))
    assert advice.pop("rollout") == {"horizon": 10}  # the other way, and a key of the card
    samples = drawn(read := family(path, **advice), "test")
    before = np.abs(frames[:, 0] - samples.inputs.u[:, 0, 0].numpy()).argmin(1)
    np.testing.assert_allclose(samples.y[:, 0, :, 0], frames[before + 1], atol=1e-6)
    assert not read.problem().iid_operators


@pytest.fixture
def apebench(tmp_path, save, rng):
    def write(key, values):
        for number, value in enumerate(values):
            save(f"run{number}_train.npy", data=rng.normal(size=(8, 3, 1, 6)))
            info = {"num_spatial_dims": 1, "domain_extent": 1.0, key: value}
            (tmp_path / f"run{number}.json").write_text(json.dumps({"info": info}))
        return tmp_path / "run*_train.npy"

    return write


def test_apebench_parameters(apebench, family, drawn):
    matrices = [[[1, 0], [0, k]] for k in (2, 3)]
    read = family(apebench("diffusion_coef_matrix", matrices), split="function")
    alpha = drawn(read).inputs.alpha
    assert alpha.flatten(1).unique(dim=0).tolist() == [[1, 0, 0, 2], [1, 0, 0, 3]]
    assert family(apebench("coarse_proportion", [0.0, 0.5])).problem().alpha.channels == 0
    with pytest.raises(InputError, match="pattern_type 'theta' against 'alpha'"):
        family(apebench("pattern_type", ["alpha", "theta"])).problem()


@pytest.fixture
def well(tmp_path, save, rng):
    def write(name, *, b=1.0, boundary="PERIODIC", time=(0.0, 0.1, 0.2)):
        arrays = {
            "dimensions/time": np.array(time),
            "dimensions/x": np.arange(6) / 6,
            "t0_fields/rho": rng.normal(size=(6, 3, 6)),
            "scalars/a": 0.5,
            "dimensions/attrs/spatial_dims": ["x"],
            "boundary_conditions/x/attrs/bc_type": boundary,
            "boundary_conditions/x/attrs/associated_dims": ["x"],
            "attrs/simulation_parameters": ["a", "b"],
            "attrs/a": 0.5,
            "attrs/b": b,
        }
        with h5py.File(path := save(name, arrays), "r+") as file:
            for key, varies in {"t0_fields/rho": True, "scalars/a": False}.items():
                file[key].parent.attrs["field_names"] = [key.partition("/")[2]]
                flags = ("sample_varying", "time_varying", "dim_varying")
                file[key].attrs.update(dict.fromkeys(flags, varies))
        return path

    return write


def test_the_well_parameters_and_boundaries(well, family, drawn):
    alpha = drawn(family([well("1.hdf5"), well("2.hdf5", b=2.0)], split="function")).inputs.alpha
    assert alpha.unique().tolist() == [1, 2]
    with pytest.raises(InputError, match="'x open' against 'x periodic'"):
        family([well("1.hdf5"), well("3.hdf5", boundary="OPEN")]).problem()


def test_the_well_clocks_may_start_anywhere(well, family, drawn):
    late = well("2.hdf5", time=np.arange(6)[:, None] + 2 + np.arange(3) / 10)
    for read in (family([well("1.hdf5"), late]), family(well("1.hdf5"), test_path=late)):
        np.testing.assert_allclose(drawn(read, "test").inputs.x[..., 0].unique(), [0.1, 0.2])
        assert read.test_shift() is None
    with pytest.raises(InputError, match="at other points"):
        family([well("1.hdf5"), well("3.hdf5", time=(2, 2.2, 2.4))]).problem()


def test_another_resolution_keeps_the_clock_of_training(well, family, drawn):
    read = family(well("1.hdf5"), test_path=well("2.hdf5", time=(2.0, 2.1, 2.2)))
    times = drawn(read.at_resolution(3), "test").inputs.x[..., 0].unique()
    np.testing.assert_allclose(times, [0.1, 0.2])


def test_sha256_checks_the_file_and_changes_no_id(cli, save, rng):
    path = save("d.npz", f=rng.normal(size=(20, 6)), p=rng.normal(size=(20, 6)))

    def run(**more):
        card = {"name": "d", "family": "file", "settings": {"path": "d.npz", **PAIR, **more}}
        Path("s.yaml").write_text(yaml.dump({"datasets": [card], "models": ["mean"], "bounds": []}))
        return cli("run", "s.yaml", "--workers", 0, "--out", "out")

    def stored_id():
        return json.loads(cli("report", "out", "--format", "json")[1])[0]["dataset_id"]

    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    assert run()[0] == 0
    plain = stored_id()
    assert run(sha256=digest.upper())[0] == 0 and stored_id() == plain
    status, _, error = run(sha256="ab" * 32)
    assert status == 2 and digest in error


def test_sup_is_stated_and_checked(cli, save, family, rng):
    path = save("d.npz", f=rng.uniform(size=(40, 6)), p=rng.uniform(size=(40, 6)))
    problem = family(path, **PAIR, sup={"u": 1, "y": 2}).problem()
    assert (problem.u.sup, problem.v.sup) == (1, 2)
    settings = {"path": "d.npz", **PAIR, "sup": {"y": 0.5}}
    suite = {
        "datasets": [{"name": "d", "family": "file", "settings": settings}],
        "models": ["mean"],
    }
    Path("s.yaml").write_text(yaml.dump(suite))
    status, _, error = cli("run", "s.yaml", "--workers", 0)
    assert status == 2 and "above its declared bound 0.5" in error
