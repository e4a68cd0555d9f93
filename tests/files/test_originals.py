"""The shipped cards on original files, with small made-up files in the published layouts."""

import socket

import numpy as np
import pytest

import mnobench
from mnobench.registry import Registry
from mnobench.suite.cards import read_card
from mnobench.suite.validation import Place
from support import FILE_CARDS, run

N = 30
ROWS = {"train": [0, 20], "validation": [20, 22], "holdout": [22, 25], "test": [-5, None]}


@pytest.fixture(autouse=True)
def offline(tmp_path, monkeypatch):
    def refuse(*_):
        pytest.fail("it asked for the network")

    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setenv("MNOBENCH_DATA", str(tmp_path))


def keys_of(name):
    return read_card(Registry.installed(), name, Place(""))[0]


def written(name, save, rng):
    """Writes a card's files, and returns u and y as its protocol reads them: [N, ...]."""

    def field(*shape):
        return 2 + rng.normal(size=(N, *shape))

    match name.removesuffix("-original").split("-", 1):
        case "fno", "burgers":
            a, u = field(512), field(512)
            save("burgers_data_R10.mat", a=a, u=u, a_smooth=a)
            return a[:, ::64], u[:, ::64]
        case "fno", "darcy":
            a, u = field(21, 21), field(21, 21)
            for i, part in ((1, slice(18)), (2, slice(18, N))):
                save(f"piececonst_r421_N1024_smooth{i}.mat", coeff=a[part], sol=u[part])
            return a[:, ::5, ::5], u[:, ::5, ::5]
        case "fno", flow:
            u = field(4, 4, 20 if flow.endswith("1e-5") else 50)
            if u.shape[3] == 20:
                save("NavierStokes_V1e-5_N1200_T20.mat", a=field(4, 4), u=u)
            else:
                path = save("u.v73.mat", a=field(4, 4), u=u)
                path.rename(path.with_name("ns_V1e-3_N5000_T50.mat"))
            return np.split(np.moveaxis(u, 3, 1), [10], axis=1)
        case "geofno", "elasticity":
            xy, sigma = field(11, 2), field(11)
            save("Random_UnitCell_XY_10.npy", data=xy.transpose(1, 2, 0).copy())
            save("Random_UnitCell_sigma_10.npy", data=sigma.T.copy())
            return xy, sigma
        case "geofno", "plasticity":
            die, block = field(7), field(7, 3, 5, 4)
            save("plas_N987_T20.mat", input=die, output=block)
            return die, np.moveaxis(block, 3, 1)
        case "geofno", kind:
            stem, count, own = ("Pipe", 3, 0) if kind == "pipe" else ("NACA_Cylinder", 5, 4)
            x, y, q = field(6, 4), field(6, 4), field(count, 6, 4)
            for letter, values in zip("XYQ", (x, y, q), strict=True):
                save(f"{stem}_{letter}.npy", data=values)
            return np.stack([x, y], -1), q[:, own]
        case "dehoop", "helmholtz":
            speed, wave = field(5, 5), field(5, 5)
            for part, values in (("inputs", speed), ("outputs", wave)):
                save(f"Helmholtz_{part}.npy", data=np.moveaxis(values, 0, 2).copy())
            return speed, wave
        case "pdebench", kind:
            stem, channels = ("rdb", 1) if kind == "shallow-water" else ("diff-react", 2)
            data, cells = field(101, 4, 4, channels), np.arange(4) - 1.5
            own = {"grid/x": cells, "grid/y": cells, "grid/t": np.linspace(0, 1, 101)}
            groups = (own | {"data": values} for values in data)
            arrays = {f"{i:04}/{k}": v for i, group in enumerate(groups) for k, v in group.items()}
            save(f"2D_{stem}_NA_NA.h5", arrays)
            return np.split(data, [10], axis=1)
        case "cno", kind:
            stem, group = ("Darcy", "sample") if kind == "darcy" else ("PoissonData", "Sample")
            pair = {"input": field(4, 4), "output": field(4, 4)}
            arrays = {f"{group}_{i}/{k}": v[i] for k, v in pair.items() for i in range(N)}
            save(f"{stem}_64x64_IN.h5", arrays, min_out=-3.0, max_out=7.0)
            return pair.values()


def scores(prediction, y):
    """Each metric that a card quotes, as its source defines it."""

    def relative(a, b, order=2):
        norms = (np.linalg.norm(v.reshape(len(b), -1), order, axis=1) for v in (a - b, b))
        return np.divide(*norms)

    def by_frame():
        squares = ((prediction - y) ** 2).mean((2, 3)) / (y**2).mean((2, 3))
        return np.sqrt(squares).mean()

    return {
        "rel_l2": lambda: relative(prediction, y).mean(),
        "nrmse": by_frame,
        "scaled_l1": lambda: np.median(relative((prediction + 3) / 10, (y + 3) / 10, 1)),
    }


@pytest.mark.parametrize("name", FILE_CARDS)
def test_a_card_reads_its_layout_and_scores_as_numpy_does(name, save, rng, tmp_path):
    u, y = written(name, save, rng)
    unset = dict.fromkeys(("sha256", "md5", "validation", "holdout"))
    card = {"name": name, "settings": {"rows": ROWS, **unset}}
    data = mnobench.dataset(card)
    test = data.samples("test")
    np.testing.assert_allclose(test.inputs.u.reshape(u[-5:].shape), u[-5:], rtol=1e-6)
    np.testing.assert_allclose(test.y.reshape(y[-5:].shape), y[-5:], rtol=1e-6)
    assert data.problem.iid_operators == keys_of(name)["settings"]["independent"]

    quoted = list(keys_of(name)["published"]["metrics"])
    if data.problem.v.most:  # each sample has its own points, so there is no mean to compare with
        np.testing.assert_array_equal(test.inputs.x, test.inputs.u)
        row = mnobench.evaluate(
            lambda i: i.x[..., :1], card, name="x", trained_on="nothing", out=tmp_path / "out"
        )
        found, prediction = row.iloc[0], u[-5:, :, 0]
    else:
        model = "persistence" if data.problem.rollout else "mean"
        suite = {"datasets": [card], "models": [model], "metrics": quoted, "bounds": []}
        found = run(suite, tmp_path / "out")[0].metrics
        prediction = u[-5:, -1:] if data.problem.rollout else y[:20].mean(0)
    for metric in quoted:
        assert found[metric] == pytest.approx(scores(prediction, y[-5:])[metric](), rel=1e-5)


@pytest.mark.parametrize(
    ("name", "total", "train", "test"),
    [
        ("fno-burgers", 2048, 1000, range(1848, 2048)),
        ("fno-darcy", 2048, 1000, range(1024, 1224)),
        ("fno-navier-stokes", 5000, 1000, range(4800, 5000)),
        ("fno-navier-stokes-1e-5", 1200, 1000, range(1000, 1200)),
        ("geofno-elasticity", 2000, 1000, range(1800, 2000)),
        ("geofno-plasticity", 987, 900, range(907, 987)),
        ("geofno-airfoil", 2490, 1000, range(1000, 1200)),
        ("geofno-pipe", 2310, 1000, range(1000, 1200)),
        ("dehoop-helmholtz", 10000, 4000, range(4000, 8000)),
        ("pdebench-shallow-water", 1000, 900, range(900, 1000)),
        ("pdebench-reaction-2d", 1000, 900, range(900, 1000)),
        ("cno-poisson", 1408, 1024, range(1152, 1408)),
        ("cno-darcy", 512, 256, range(384, 512)),
    ],
)
def test_the_rows_are_the_protocols(name, total, train, test):
    spans = keys_of(f"{name}-original")["settings"]["rows"]
    rows = {split: range(total)[slice(*span)] for split, span in spans.items()}
    assert (rows["train"], rows["test"]) == (range(train), test)
    assert all(rows.values()) and sum(map(len, rows.values())) == len(
        {*np.hstack([*rows.values()])}
    )


def test_scaled_l1_needs_a_minimum(save, rng, tmp_path):
    _, y = written("cno-poisson", save, rng)

    def record(key, **own):
        settings = {"rows": ROWS, "md5": None, "minimum": key}
        suite = {"datasets": [{"name": "cno-poisson-original", "settings": settings}], "bounds": []}
        metrics = [{"name": "scaled_l1", "settings": own}]
        return run(suite | {"models": ["mean"], "metrics": metrics}, tmp_path / "out")[0]

    plain = np.abs(y[-5:] - y[:20].mean(0)).sum((1, 2)) / np.abs(y[-5:]).sum((1, 2))
    assert record("min_out", minimum=0).metrics["scaled_l1"] == pytest.approx(np.median(plain))
    assert "`minimum`" in record(None).skipped_metrics["scaled_l1"]
    with pytest.raises(mnobench.InputError, match="one finite number, for `minimum`"):
        record("Sample_0/output")


@pytest.mark.parametrize("name", FILE_CARDS)
def test_without_its_files_a_card_says_where_they_are(cli, name, tmp_path):
    status, _, errors = cli("run", "--dataset", name, "--dry-run")
    assert status == 2 and f"{name}: {tmp_path} (MNOBENCH_DATA) lacks" in errors
    assert "https://" in errors and cli("show", name)[0] == 0 and not any(tmp_path.iterdir())
