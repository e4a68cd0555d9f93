"""Data files from known distributions, so that the true risk of any model can be computed."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np

import mnobench

S = 16
X = np.arange(S) / S
K = np.fft.rfftfreq(S, 1 / S)
PAIRS = {"u": {"key": "u", "axes": "sample x"}, "y": {"key": "y", "axes": "sample x"}}
BY_SAMPLE = PAIRS | {"alpha": {"key": "alpha", "axes": "sample"}}
WINDOWS = {"y": {"key": "frames", "axes": "sample t x"}}


@dataclass(frozen=True)
class Case:
    """`fresh` gives alpha [A] or None, u [A, U, S] and y [A, U, S] of what a user would cover."""

    arrays: dict
    fresh: object
    settings: dict = field(default_factory=dict)
    card: dict = field(default_factory=dict)
    test: dict | None = None
    honest: bool = True

    def dataset(self, folder):
        settings = self.settings | {"path": folder / "train.npz"}
        np.savez(folder / "train.npz", **self.arrays)
        if self.test:
            np.savez(folder / "test.npz", **self.test)
            settings["test_path"] = folder / "test.npz"
        if "outputs" in settings:
            table = np.hstack([self.arrays["u"], self.arrays["y"]])
            header = ",".join(f"c{i}" for i in range(table.shape[1]))
            np.savetxt(folder / "train.csv", table, delimiter=",", header=header, comments="")
            return {"family": "table", "settings": settings | {"path": folder / "train.csv"}}
        return {"family": "file", "settings": settings, **self.card}

    def risk(self, model, draws=2000):
        """The mean capped relative error of a saved model, or of the file that holds one."""
        model = model if callable(model) else mnobench.load_model(model)
        alpha, u, y = self.fresh(np.random.default_rng(2**32), draws)
        predicted = model.predict(alpha=alpha, u=u).numpy().reshape(y.shape)
        errors = np.linalg.norm(predicted - y, axis=2) / np.linalg.norm(y, axis=2)
        return np.minimum(errors, 1).mean()


def waves(rng, *shape, modes=3):
    j = np.arange(1, modes + 1)
    a, b = rng.normal(size=(2, *shape, modes)) / j
    return a @ np.cos(2 * np.pi * j[:, None] * X) + b @ np.sin(2 * np.pi * j[:, None] * X)


def heat(nu, u):
    """Smooths tanh(u) [A, U, S] by an amount nu [A]."""
    return np.fft.irfft(np.fft.rfft(np.tanh(u)) * np.exp(-nu[:, None, None] * K**2), S)


def operators(rng, n, *, width=1, nu=(0.05, 0.3), atom=0.0, levels=None, scale=None):
    alpha = rng.choice(levels, n, p=(0.6, 0.3, 0.1)) if levels else rng.uniform(*nu, n)
    alpha = np.where(rng.random(n) < atom, 0.0, alpha)
    u = waves(rng, n, width) * (1 if scale is None else scale(rng, (n, width, 1)))
    return alpha, u, heat(alpha, u)


def functions(rng, n, **options):
    return None, *operators(rng, n, nu=(0.1, 0.1), **options)[1:]


def trajectories(rng, n, *, length=6, hop=2, count=20):
    """[n, count, length, S]: windows of waves whose speed depends on their own energy."""
    start = waves(rng, n, 1, modes=5)
    times = np.arange(hop * (count - 1) + length)[:, None]
    speed = 2e-3 * (start**2).mean(2, keepdims=True) ** 2
    frames = np.fft.irfft(np.fft.rfft(start) * np.exp(-2j * np.pi * K * speed * times), S)
    return np.stack([frames[:, i * hop : i * hop + length] for i in range(count)], 1)


def clusters(rng, n, *, size=10, jitter=0.02):
    u = waves(rng, n, 1, modes=5) + jitter * waves(rng, n, size, modes=5)
    return None, u, heat(np.full(n, 0.1), 2 * u)


def native(alpha, u, y):
    alpha = np.zeros((len(u), 0)) if alpha is None else alpha[:, None]
    return {"alpha": alpha, "u": u, "y": y, "x": X[:, None]}


def flat(alpha, u, y, order=slice(None)):
    """A row for each function, with the number of the draw that it came from."""
    arrays = {"u": u.reshape(-1, u.shape[2]), "y": y.reshape(-1, y.shape[2])}
    arrays["draw"] = np.arange(len(u)).repeat(u.shape[1])
    if alpha is not None:
        arrays["alpha"] = alpha.repeat(u.shape[1])
    return {key: values[order] for key, values in arrays.items()}


def _drawn(sample, layout=native, **keys):
    return lambda rng, n: Case(layout(*sample(rng, n)), sample, **keys)


def _sorted(rng, n):
    alpha, u, y = operators(rng, n)
    order = (alpha if rng.random() < 0.5 else np.linalg.norm(u, axis=(1, 2))).argsort()
    return Case(native(alpha[order], u[order], y[order]), operators, card={"n_alpha": n // 3})


def _rising(rng, n):
    sample = partial(operators, width=4, scale=lambda *_: np.geomspace(0.1, 3, 4)[:, None])
    return Case(native(*sample(rng, n)), sample, card={"n_u": 1, "n_u_test": 1})


def _with_test(rng, n, nu=(0.05, 0.3)):
    sample = partial(operators, nu=nu)
    alpha, u, y = sample(rng, n // 3)
    test = native(*(values[alpha.argsort()] for values in (alpha, u, y)))
    card, honest = {"n_test": n // 6}, nu == (0.05, 0.3)
    return Case(native(*operators(rng, n)), sample, card=card, test=test, honest=honest)


def _shared_inputs(rng, n):
    inputs = waves(rng, 1, 3)

    def sample(rng, n):
        alpha, u = rng.uniform(0.05, 0.3, n), inputs.repeat(n, 0)
        return alpha, u, heat(alpha, u)

    return Case(native(*sample(rng, n // 2)), sample)


def _copies(rng, n):
    return Case(
        flat(*functions(rng, n // 4), rng.integers(n // 4, size=n)), functions, PAIRS, honest=False
    )


def _clusters(rng, n, group=None):
    size = int(rng.choice([3, 10, 25]))
    sample = partial(clusters, size=size, jitter=rng.choice([0.002, 0.02, 0.1]))
    count = n // size * (1 + 2 * bool(group))
    order = rng.permutation(count * size) if rng.random() < 0.5 else slice(None)
    settings = PAIRS | {"group": group}
    return Case(flat(*sample(rng, count), order), sample, settings, honest=bool(group))


def _windows(rng, n, *, view=None, hop=2, group=None, shuffle=None):
    view, count = view or {}, 8 if group else 30
    frames = trajectories(rng, n // count, hop=hop, count=count).reshape(-1, 6, S)
    arrays = {"frames": frames, "draw": np.arange(len(frames)) // count}
    if rng.random() < 0.5 if shuffle is None else shuffle:
        order = rng.permutation(len(frames))
        arrays = {key: values[order] for key, values in arrays.items()}
    times = slice(*view.get("slice", {}).get("t", (0, 6)), view.get("stride", {}).get("t", 1))

    def sample(rng, n):
        seen = trajectories(rng, n // 4, hop=hop, count=count)[:, :: count // 4, times]
        return None, seen[:, :, 0], seen[:, :, 1:].reshape(*seen.shape[:2], -1)

    return Case(arrays, sample, WINDOWS | view | {"group": group}, honest=bool(group))


def _whole(rng, n):
    def sample(rng, n):
        seen = trajectories(rng, n, count=1)
        return None, seen[:, :, 0], seen[:, :, 1:].reshape(n, 1, -1)

    return Case({"frames": trajectories(rng, n, count=1)[:, 0]}, sample, WINDOWS)


def _fixed_operators(rng, n):
    arrays = native(*operators(rng, 4, width=n // 4))
    return Case(arrays, operators, {"split": "function"}, honest=False)


def _table(rng, n):
    def sample(rng, n):
        u = np.dstack([rng.standard_t(3, (n, 1, 2)), rng.integers(2, size=(n, 1, 1))])
        return None, u, 3 + np.sin(u[..., :2]) + u[..., 2:] + 0.1 * rng.normal(size=(n, 1, 2))

    return Case(flat(*sample(rng, n)), sample, {"outputs": ["c3", "c4"]})


def _heavy(rng, shape):
    return rng.lognormal(0, 1.5, shape)


VOUCHED = {"independent": True}
_ATOM, _LEVELS = partial(operators, atom=0.5), partial(operators, levels=(0.0, 0.1, 0.4))
KINDS = {
    "operators": _drawn(operators),
    "operators with three functions": _drawn(partial(operators, width=3)),
    "functions": _drawn(functions, flat, settings=PAIRS),
    "table": _table,
    "heavy tails": _drawn(partial(operators, scale=_heavy)),
    "sorted rows": _sorted,
    "sorted functions": _rising,
    "sorted test file": _with_test,
    "shared inputs": _shared_inputs,
    "atom": _drawn(_ATOM),
    "atom, vouched for": _drawn(_ATOM, settings=VOUCHED),
    "atom by sample": _drawn(partial(_ATOM, width=2), flat, settings=BY_SAMPLE | VOUCHED),
    "levels by sample": _drawn(_LEVELS, flat, settings=BY_SAMPLE | VOUCHED),
    "hidden operators": _drawn(partial(clusters, size=3), settings=VOUCHED),
    "clusters in groups": partial(_clusters, group="draw"),
    "windows in groups": partial(_windows, group="draw", view={"stride": {"t": 5}}),
    "copies": _copies,
    "clusters": _clusters,
    "windows": _windows,
    "windows behind a stride": partial(_windows, view={"stride": {"t": 5}}),
    "windows behind a slice": partial(_windows, view={"slice": {"t": [0, 2]}}),
    "every third window": partial(_windows, view={"stride": {"sample": 3}}),
    "windows that only touch": partial(_windows, hop=6, shuffle=False),
    "shuffled windows that only touch": partial(_windows, hop=6, shuffle=True),
    "whole trajectories": _whole,
    "fixed operators": _fixed_operators,
    "shifted alpha": partial(_with_test, nu=(0.0, 0.08)),
}


def make_case(kind, seed=0):
    rng = np.random.default_rng([seed, list(KINDS).index(kind)])
    return KINDS[kind](rng, int(rng.integers(300, 900)))
