"""An asymmetric field on a non-square grid, written as each project does, and read back."""

import json

import numpy as np
import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mnobench import InputError

N, T, X, Y = 12, np.array([0, 0.5, 1, 1.5]), np.linspace(-0.8, 0.8, 5), np.array([2.0, 3, 4])
CONTAINERS = ["f.npz", "f.npy", "f.h5", "f.mat", "f.v73.mat", "f.pt"]


def wave(t=T, x=X, y=Y):
    """[N, t, x, y]: each axis leaves its own mark, and sample n starts at 1000 n."""
    n, t, x, y = np.meshgrid(np.arange(N), t, x, y, indexing="ij")
    return 1000 * n + 100 * t + 10 * x + y


@pytest.fixture
def check(drawn):
    def compare(family, u, y, nodes):
        """u and y are [N, points..., C], and `nodes` those of each of y's axes."""
        samples = drawn(family)
        order = samples.y.flatten(1)[:, 0].argsort()
        for got, expected in ((samples.inputs.u, u), (samples.y, y)):
            expected = expected.reshape(len(expected), 1, -1, expected.shape[-1])
            np.testing.assert_allclose(got[order], expected, rtol=1e-6)
        points = np.stack(np.meshgrid(*nodes, indexing="ij"), -1).reshape(-1, len(nodes))
        np.testing.assert_allclose(samples.inputs.x[0, 0], points, atol=1e-6)
        assert family.problem().v.grid == tuple(map(len, nodes))

    return compare


@pytest.mark.parametrize("name", CONTAINERS)
@settings(max_examples=8, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(order=st.permutations(range(5)), start=st.integers(0, 1), stride=st.integers(1, 3))
def test_any_order_stride_and_slice_in_any_container(
    save, family, check, name, order, start, stride
):
    values = np.stack([wave(), -2 * wave()], -1)
    axes = " ".join(np.array(["sample", "t", "x", "y", "channel"])[order])
    read = family(
        save(name, data=values.transpose(order)),
        y={"key": "data", "axes": axes},
        grid={"t": {"extent": [0, 1.5]}, "x": {"extent": [-0.8, 0.8]}, "y": {"extent": [2, 4]}},
        slice={"x": [start, None]},
        stride={"x": stride},
    )
    values = values[:, :, start::stride]
    check(read, values[:, 0], values[:, 1:], [T[1:], X[start::stride], Y])


@pytest.mark.parametrize("name", [name for name in CONTAINERS if name != "f.npy"])
def test_grids_come_from_the_file(save, family, check, name):
    values = wave()[..., :1]
    path = save(name, a=values[:, 0, :, 0], sol=values[..., 0].swapaxes(1, 2), x=X, t=T)
    u = {"key": "a", "axes": "sample x"}
    read = family(path, u=u, y={"key": "sol", "axes": "Sample, X, T"})
    check(read, values[:, 0], values[:, 1:], [T[1:], X])
    with pytest.raises(InputError, match=r"t: expected 5 nodes.* sol \[12, 5, 4\]"):
        family(path, y={"key": "sol", "axes": "sample t x"}).problem()


@pytest.mark.parametrize("times", [4, 5])
@pytest.mark.parametrize("spare", [False, True])
def test_pdebench_in_one_dimension(save, family, check, times, spare):
    values = wave()[..., :1]
    arrays = {"tensor": values[None, ..., 0] if spare else values[..., 0], "attrs/Nu": 0.01}
    arrays |= {"x-coordinate": X, "t-coordinate": np.arange(times) / 2}
    read = family(save("1D_Burgers_Sols_Nu0.01.hdf5", arrays))
    check(read, values[:, 0], values[:, 1:], [T[1:], X])
    x = read.problem().v.axes[1]
    assert x.periodic and x.length == pytest.approx(2)


@pytest.mark.parametrize(
    ("shape", "times", "message"),
    [
        ((N, 4, 5), 6, r"t-coordinate: expected 4 nodes.*tensor \[12, 4, 5\].*shape is \[6\]"),
        ((N, 4, 5), 3, r"t-coordinate: expected 4 nodes"),
        ((2, N, 4, 5), 4, r"tensor: expected \[N, T, X\].*shape is \[2, 12, 4, 5\]"),
    ],
)
def test_other_shapes_of_pdebench_are_refused(save, family, rng, shape, times, message):
    arrays = {"tensor": rng.random(shape), "x-coordinate": X, "t-coordinate": np.arange(times)}
    with pytest.raises(InputError, match=message):
        family(save("f.hdf5", arrays)).problem()


def test_pdebench_darcy(save, family, check):
    nu, tensor = wave()[:, 0], wave()[:, 1:2]
    path = save("darcy.hdf5", {"nu": nu, "tensor": tensor, "x-coordinate": X, "y-coordinate": Y})
    check(family(path), nu[..., None], tensor[..., None], [X, Y])


def test_pdebench_compressible_flow_with_several_input_frames(save, family, check):
    arrays = {key: wave() * k for k, key in enumerate(("density", "pressure", "Vx", "Vy"), 1)}
    values = np.stack(list(arrays.values()), -1)
    path = save("cfd.hdf5", arrays | {"x-coordinate": X, "y-coordinate": Y, "t-coordinate": T})
    check(family(path, input_frames=2), values[:, :2], values[:, 2:], [T[2:], X, Y])


def test_pdebench_groups(save, family, check):
    values, arrays = np.stack([wave(), -wave()], -1), {}
    for n in range(N):
        grid = {f"{n:04}/grid/{axis}": nodes for axis, nodes in zip("txy", (T, X, Y), strict=True)}
        arrays |= {f"{n:04}/data": values[n], **grid, f"{n:04}/attrs/config": "seed: 0"}
    check(family(save("f.h5", arrays)), values[:, 0], values[:, 1:], [T[1:], X, Y])
    with pytest.raises(InputError, match=r"have 3 \(number 7 of f.h5\) to 4 frames"):
        family(save("f.h5", arrays | {"0007/data": values[7, 1:]})).problem()


def test_pdebench_incompressible_flow(save, family, check):
    y, force = np.stack([wave(), -wave(), 2 * wave()], -1), np.stack([wave()[:, 0] + 7] * 2, -1)
    arrays = {"velocity": y[..., :2], "particles": y[..., 2:], "force": force}
    read = family(save("ns.h5", arrays, t=np.tile(T, (N, 1))))
    nodes = [T[1:], (np.arange(5) + 0.5) / 5, (np.arange(3) + 0.5) / 3]  # centres of cells
    check(read, np.concatenate([y[:, 0], force], -1), y[:, 1:], nodes)


@pytest.mark.parametrize("flat", [False, True])
def test_the_well(save, family, check, flat):
    scalar, tensor = wave(), wave()[..., None] * np.array([2, 3, 4, 5])
    fields = {
        "t0_fields/p": (scalar, True, True, [True, True]),
        "t0_fields/bed": (X if flat else X[:, None], False, False, [True, False]),
        "t2_fields/s": (tensor if flat else tensor.reshape(N, 4, 5, 3, 2, 2), True, True, [1, 1]),
        "scalars/Re": (50.0, False, False, []),
    }
    arrays = {"dimensions/time": T, "dimensions/r": X, "dimensions/phi": Y}
    for key, (values, *flags) in fields.items():
        names = (f"{key}/attrs/{name}_varying" for name in ("sample", "time", "dim"))
        arrays |= {key: values, **dict(zip(names, flags, strict=True))}
    arrays |= {
        "dimensions/attrs/spatial_dims": ["r", "phi"],
        "t0_fields/attrs/field_names": ["p", "bed"],
        "t1_fields/attrs/field_names": [],
        "t2_fields/attrs/field_names": ["s"],
        "scalars/attrs/field_names": ["Re"],
        "boundary_conditions/phi/attrs/bc_type": "periodic",
        "boundary_conditions/phi/attrs/associated_dims": "phi",
    }
    read = family(save("well.hdf5", arrays))
    y = np.concatenate([scalar[..., None], tensor], -1)
    u = np.concatenate([y[:, 0], np.broadcast_to(X[:, None, None], (N, 5, 3, 1))], -1)
    check(read, u, y[:, 1:], [T[1:], X, Y])
    assert [axis.periodic for axis in read.problem().v.axes] == [False, False, True]


@pytest.mark.parametrize("ending", [".mat", ".v73.mat"])
def test_the_fno_sets(save, family, check, ending):
    values, line = wave()[..., None], wave()[..., :1]
    x, y, t = np.arange(5) / 5, np.arange(3) / 3, [1, 2, 3]
    read = family(save(f"burgers{ending}", a=line[:, 0, :, 0], u=line[:, 1, :, 0]))
    check(read, line[:, 0], line[:, 1], [x])
    read = family(save(f"Burgers_v100{ending}", input=line[:, 0, :, 0], output=line[..., 0]))
    check(read, line[:, 0], line[:, 1:], [t, x])
    read = family(save(f"piececonst{ending}", coeff=wave()[:, 0], sol=wave()[:, 1]))
    check(read, values[:, 0], values[:, 1], [np.linspace(0, 1, 5), np.linspace(0, 1, 3)])
    read = family(save(f"NavierStokes_V1e-5{ending}", u=np.moveaxis(wave(), 1, -1)))
    check(read, values[:, 0], values[:, 1:], [t, x, y])


def test_neuraloperator(save, family, check):
    square, line, x = wave(x=np.arange(16), y=np.arange(16) / 4), wave()[..., :1], np.arange(5) / 5
    for y in (square[:, 1], square[:, 1:2]):
        read = family(save("darcy.pt", x=square[:, 0], y=y))
        check(read, square[:, 0, ..., None], square[:, 1, ..., None], [np.arange(16) / 16] * 2)
    read = family(save("burgers.pt", x=line[:, 0, :, 0], y=line[..., 0], visc=0.01))
    check(read, line[:, 0], line[:, 1:], [[1, 2, 3], x])
    with pytest.raises(InputError, match="axes cannot be told"):  # frames, or channels?
        family(save("other.pt", x=line[:, 0, :, 0], y=line[:, 1:, :, 0])).problem()


def test_a_bare_tensor(family, check, tmp_path):
    torch.save(torch.tensor(wave()[..., 0]), tmp_path / "bare.pt")
    read = family(tmp_path / "bare.pt", y={"key": "data", "axes": "sample t x"})
    check(read, wave()[:, 0, :, :1], wave()[:, 1:, :, :1], [[1, 2, 3], np.linspace(0, 1, 5)])


def test_apebench(save, family, check, tmp_path):
    values = np.stack([wave(), -wave()], -1)
    (tmp_path / "a=1.5, b.json").write_text(json.dumps({"info": {"num_spatial_dims": 2}}))
    read = family(save("a=1.5, b_train.npy", data=np.moveaxis(values, -1, 2)))
    check(read, values[:, 0], values[:, 1:], [[1, 2, 3], np.arange(5) / 5, np.arange(3) / 3])
    assert [path.suffix for path in read.files()] == [".npy", ".json"]


POINTS = np.stack(np.meshgrid(X, Y, indexing="ij"), -1).reshape(-1, 2)


@pytest.mark.parametrize("form", ["objects", "keys", "unaligned", "native"])
def test_layouts_that_list_their_points(save, family, check, form):
    u, y = wave()[:, :, 0, 0], wave()[:, 1].reshape(N, -1)
    pair = np.empty(2, object)
    pair[:] = np.asfortranarray(u), POINTS.astype(">f8")
    rows = np.arange(N * 15).reshape(N, 15).T.ravel()  # a function's rows are far apart
    arrays = {
        "objects": {"X": pair, "y": y},
        "keys": {"X_test0": u, "X_test1": POINTS, "y_test": y},
        "unaligned": {
            "X_train0": u[rows // 15],
            "X_train1": POINTS[rows % 15],
            "y_train": y.reshape(-1, 1)[rows],
        },
        "native": {"alpha": [1.0], "u": u[None], "x": POINTS, "y": y[None]},
    }
    check(family(save("f.npz", arrays[form])), u[..., None], y[..., None], [X, Y])


def test_unaligned_functions_keep_their_own_points(save, family, drawn, rng):
    slopes, x = np.repeat(np.arange(1.0, 13), 3)[:-1, None], rng.random((35, 1))
    read = family(save("f.npz", X_train0=slopes * [1, 2], X_train1=x, y_train=slopes * x))
    samples = drawn(read)
    assert samples.y.shape == (12, 1, 3, 1) and read.problem().v.points is None
    torch.testing.assert_close(samples.y, samples.inputs.u[:, :, :1] * samples.inputs.x)
    assert "repeat theirs, and 35 of the 35 rows are used" in read.caveats()[0]


def test_the_first_branch_of_mionet_is_alpha_and_a_file_may_hold_its_test(save, family, drawn, rng):
    arrays = {}
    for split, n in (("train", 30), ("test", 7)):
        first, second, inputs = rng.random((n, 4)), rng.random((n, 6)), np.empty(3, object)
        inputs[:] = first, second, X[:, None]
        arrays |= {f"X_{split}": inputs, f"y_{split}": first[:, :1] * second[:, :1] * X}
    read = family(save("f.npz", arrays))
    test = drawn(read, "test")
    assert (read.problem().unit, len(test)) == ("operator", 7)
    product = test.inputs.alpha[:, None, :1] * test.inputs.u[:, :, :1]
    torch.testing.assert_close(test.y, product * test.inputs.x)


def test_input_frames_are_scored_only_on_request(save, family, check):
    line = wave()[..., :1]
    path, y = save("f.npz", sol=line[..., 0], x=X, t=T), {"key": "sol", "axes": "sample t x"}
    read = family(path, y=y, score_inputs=True)
    check(read, line[:, 0], line, [T, X])
    assert "lowers errors" in read.caveats()[0]
    last = y | {"slice": {"t": [-1, None]}}
    check(family(path, u=last, y=y), line[:, -1], line[:, :-1], [T[:-1], X])
    check(family(path, y=y, stride={"t": 2}), line[:, 0], line[:, 2:3], [T[2:3], X])


@pytest.mark.parametrize("count", [9, 14])  # with 9, the points are as many as the samples
def test_coordinates_may_have_the_sample_axis_last(save, family, drawn, rng, count):
    xy, p = rng.random((9, 2, count)), rng.normal(size=(9, count))
    u = {"key": "xy", "axes": "point channel sample", "points": "xy"}
    y = {"key": "p", "axes": "point sample", "points": "xy"}
    test = drawn(family(save("d.npz", xy=xy, p=p), u=u, y=y, rows={"test": [-3, None]}), "test")
    np.testing.assert_allclose(test.inputs.x[:, 0], xy.transpose(2, 0, 1)[-3:], rtol=1e-6)
    np.testing.assert_allclose(test.y[:, 0, :, 0], p.T[-3:], rtol=1e-6)
    with pytest.raises(InputError, match=r"the axes \['point', 'sample'\] of .* and one for the"):
        family(save("e.npz", xy=xy[:8], f=p, p=p), u=y | {"key": "f"}, y=y).problem()


@pytest.mark.parametrize("name", ["d.npy", "d.v73.mat"])
def test_interleaved_samples_too_large_to_hold_are_copied_to_disk(
    save, family, drawn, rng, monkeypatch, name
):
    monkeypatch.setattr("mnobench_files.layouts.views._HELD_VALUES", 0)
    monkeypatch.setattr("mnobench_files.layouts.views._SLAB_VALUES", 500)
    monkeypatch.setattr("mnobench_files.layouts.views.View._runs", None)
    data = rng.normal(size=(9, 2, 5, 20))
    y = {"axes": "x channel t sample", "stride": {"x": 2}}
    test = drawn(family(save(name, data=data), y=y, rows={"test": [-4, None]}), "test")
    expected = data.transpose(3, 2, 0, 1)[-4:, 1:, ::2]
    np.testing.assert_allclose(test.y.reshape(expected.shape), expected, rtol=1e-6)


def test_groups_with_a_name_and_a_number_are_stacked_in_its_order(save, opened, monkeypatch):
    path = save("d.h5", {f"Sample_{i}/p": [i, -i] for i in range(12)} | {"case1/p": [0, 0]})
    assert opened(path).values("Sample_*/p").tolist() == [[i, -i] for i in range(12)]
    assert "Sample_11/p" in opened(path) and "case*/p" not in opened(path)
    monkeypatch.setattr("mnobench_files.readers.hdf5._LISTED", 10)
    assert sorted(opened(path).data_keys) == ["Sample_*/p", "Sample_0/p", "case1/p"]
