"""Data files from known distributions, so that the true risk of any model can be computed."""

import zlib
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from scipy.signal import lfilter
from scipy.stats import qmc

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
    """Whether its samples, or the groups that it names, are independent draws."""

    def dataset(self, folder, **more):
        settings = self.settings | more | {"path": folder / "train.npz"}
        if "outputs" in settings:
            table = np.hstack([self.arrays["u"], self.arrays["y"]])
            frame = pd.DataFrame(table).add_prefix("c").assign(**self.arrays.get("more", {}))
            frame.to_csv(folder / "train.csv", index=False)
            return {"family": "table", "settings": settings | {"path": folder / "train.csv"}}
        np.savez(folder / "train.npz", **self.arrays)
        if self.test:
            np.savez(folder / "test.npz", **self.test)
            settings["test_path"] = folder / "test.npz"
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
    alpha = np.zeros((len(u), 0)) if alpha is None else alpha.reshape(len(u), -1)
    return {"alpha": alpha, "u": u, "y": y, "x": X[:, None]}


def flat(alpha, u, y, order=slice(None)):
    """A row for each function, with the number of the draw that it came from."""
    arrays = {"u": u.reshape(-1, u.shape[2]), "y": y.reshape(-1, y.shape[2])}
    arrays["draw"] = np.arange(len(u)).repeat(u.shape[1])
    if alpha is not None:
        arrays["alpha"] = alpha.repeat(u.shape[1])
    return {key: values[order] for key, values in arrays.items()}


def unlabelled(arrays):
    return {key: values for key, values in arrays.items() if key != "draw"}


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


def _copies(rng, n):
    arrays = flat(*functions(rng, n // 4), rng.integers(n // 4, size=n))
    return Case(unlabelled(arrays), functions, PAIRS, honest=False)


def _clusters(rng, n, group=None):
    size = int(rng.choice([3, 10, 25]))
    sample = partial(clusters, size=size, jitter=rng.choice([0.002, 0.02, 0.1]))
    count = n // size * (1 + 2 * bool(group))
    order = rng.permutation(count * size) if rng.random() < 0.5 else slice(None)
    settings = PAIRS | {"group": group}
    arrays = flat(*sample(rng, count), order)
    return Case(arrays if group else unlabelled(arrays), sample, settings, honest=bool(group))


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

    arrays = arrays if group else unlabelled(arrays)
    return Case(arrays, sample, WINDOWS | view | {"group": group}, honest=bool(group))


def _whole(rng, n):
    def sample(rng, n):
        seen = trajectories(rng, n, count=1)
        return None, seen[:, :, 0], seen[:, :, 1:].reshape(n, 1, -1)

    return Case({"frames": trajectories(rng, n, count=1)[:, 0]}, sample, WINDOWS)


def _fixed_operators(rng, n):
    nu = rng.uniform(0.05, 0.3, 4)

    def sample(rng, n, width=1):
        alpha, u = np.resize(nu, n), waves(rng, n, width)
        return alpha, u, heat(alpha, u)

    return Case(native(*sample(rng, 4, n // 4)), sample, {"split": "function"}, honest=False)


def _table(rng, n):
    def sample(rng, n):
        u = np.dstack([rng.standard_t(3, (n, 1, 2)), rng.integers(2, size=(n, 1, 1))])
        return None, u, 3 + np.sin(u[..., :2]) + u[..., 2:] + 0.1 * rng.normal(size=(n, 1, 2))

    return Case(flat(*sample(rng, n)), sample, {"outputs": ["c3", "c4"]})


def _heavy(rng, shape):
    return rng.lognormal(0, 1.5, shape)


def _one_input(rng, n):
    inputs = waves(rng, 1, 1)

    def sample(rng, n):
        alpha, u = rng.uniform(0.05, 0.3, n), inputs.repeat(n, 0)
        return alpha, u, heat(alpha, u)

    return Case(native(*sample(rng, n)), sample)


def _sines(rng, n):
    """Two random waves out of the first four, as in PDEBench."""
    k, phase, size = rng.integers(1, 5, (n, 2, 1)), *rng.random((2, n, 2, 1))
    u = (size * np.sin(2 * np.pi * (k * X + phase))).sum(1, keepdims=True)
    return None, u, heat(np.full(n, 0.1), u)


def _bumps(rng, n, *, ordered=False):
    """One parameter: the place of a bump."""
    place = np.sort(rng.random(n)) if ordered else rng.random(n)
    u = np.exp(-30 * (X - place[:, None, None]) ** 2)
    return None, u, heat(np.full(n, 0.1), u)


def _binary(rng, n):
    u = 3.0 + 9 * (waves(rng, n, 1, modes=7) > 0)
    return None, u, heat(np.full(n, 0.1), u * X / 12)


def _survey(rng, n, *, by_class=False):
    """Rounded measurements, one derived from another, a category, and an unused text column."""

    def sample(rng, n):
        age, kind = rng.integers(18, 80, n), rng.integers(3, size=n)
        height = rng.normal(170, 9, n).round()
        weight = (height - 100 + rng.normal(0, 8, n)).round()
        u = np.stack([age, age**2, height, weight, kind], 1)[kind.argsort() if by_class else ...]
        y = 2 + u[:, :1] / 40 + u[:, 3:4] / 70 + u[:, 4:] + 0.2 * rng.normal(size=(n, 1))
        return None, u[:, None], y[:, None]

    more = {"day": rng.choice(["mon", "tue", "wed", "thu", "fri", "sat", "sun"], n)}
    return Case(flat(*sample(rng, n)) | {"more": more}, sample, {"outputs": ["c5"]})


def _uneven(rng, n):
    alpha, u, y = operators(rng, n // 6, width=8)
    kept = np.arange(8) < rng.integers(1, 9, (len(u), 1))
    return Case(unlabelled(flat(alpha, u, y, kept.ravel())), operators, BY_SAMPLE)


def hard(rng, n, width=1):
    """Functions with so many modes that a few hundred samples leave a large error."""
    u = waves(rng, n, width, modes=7) * 2
    return None, u, rough(u)


def rough(u):
    return np.sin(2 * u) * np.roll(u, 5, -1) + np.roll(u, 2, -1)


def _shared_inputs(rng, n, *, inputs=12, width=None, jitter=0.0):
    """Operators that take their inputs from one library."""

    def sample(rng, n, library=None):
        alpha = rng.uniform(0.05, 0.3, n)
        u = waves(rng, n, 1, modes=7) if library is None else library
        return alpha, u, heat(alpha, u) + u

    count = n // (width or inputs)
    picks = (
        rng.integers(inputs, size=(count, width)) if width else np.tile(range(inputs), (count, 1))
    )
    library = waves(rng, inputs, modes=7)[picks] + jitter * waves(rng, *picks.shape)
    return Case(native(*sample(rng, count, library)), sample, honest=False)


def _augmented(rng, n, change):
    """Each simulation with some images of it, which `change` makes."""
    _, u, y = hard(rng, n // 6)
    u, y = (np.concatenate(change(values), 1) for values in (u, y))

    def sample(rng, n):
        _, u, y = hard(rng, n // 4)
        return None, *(np.concatenate(change(values), 1) for values in (u, y))

    arrays = flat(None, u, y, rng.permutation(u.shape[0] * u.shape[1]))
    return Case(unlabelled(arrays), sample, PAIRS, honest=False)


def shifted(values, places):
    return np.fft.irfft(np.fft.rfft(values) * np.exp(-2j * np.pi * K * places / S), S)


def _snapshots(rng, n, *, evolve, shuffle=True):
    """Pairs of a state and the next one, at every third time of twenty runs."""

    def sample(rng, n, times=None):
        times = rng.integers(20, size=(n, 1)) * 3 if times is None else times
        start, rate = waves(rng, n, 1, modes=7), rng.uniform(0.5, 1.5, (n, 1, 1))
        return None, *(evolve(start, rate * (times[..., None] + step)) for step in (0, 1))

    _, u, y = sample(rng, 20, np.arange(20)[None] * 3)
    order = rng.permutation(400) if shuffle else slice(None)
    return Case(unlabelled(flat(None, u, y, order)), sample, PAIRS, honest=False)


def _steepening(u, t):
    return u * np.cos(0.03 * t) + np.sin(3 * np.roll(u, 3, -1)) * np.sin(0.03 * t)


def _specimens(rng, n, *, label=False, digits=None, loads=True, jitter=0.0):
    """A table of 60 specimens, each with an effect of its own that no column explains."""

    def sample(rng, n, each=1):
        design = rng.random((n, 1, 4)) + jitter * rng.normal(size=(n, each, 4))
        design, load = design.round(digits or 15), rng.random((n, each, 2)) * loads
        y = (1 + load[..., :1] + design[..., :1]) * np.exp(0.3 * rng.normal(size=(n, 1, 1)))
        return None, np.dstack([design, load][: 1 + loads]), y * rng.normal(1, 0.003, y.shape)

    arrays = flat(*sample(rng, 60, n // 60), rng.permutation(n // 60 * 60))
    more = {"specimen": [f"S{number}" for number in arrays["draw"]]} if label else {}
    return Case(arrays | {"more": more}, sample, {"outputs": [f"c{4 + 2 * loads}"]}, honest=False)


def _weather(rng, n, *, runs=1, clock=False):
    """A table of slow series beside two noisy columns, with a drift that no column explains.

    Several runs are stored time by time. With a `clock`, the rows are shuffled.
    """

    def sample(rng, n, memory=0.0, runs=1):
        noise = rng.normal(size=(n // runs + 500, runs, 4))
        state = lfilter([(1 - memory**2) ** 0.5], [1, -memory], noise, axis=0)[500:].reshape(
            -1, 1, 4
        )
        u = np.dstack([state[..., :3], rng.normal(size=(len(state), 1, 2))])
        return None, u, 4 + state[..., :1] + 0.7 * state[..., 3:]

    arrays = flat(*sample(rng, n, 0.95, runs), rng.permutation(n) if clock else slice(None))
    more = {"time": [f"{number:04} h" for number in arrays["draw"]]} if clock else {}
    settings = {"outputs": ["c5"], "ignore": list(more)}
    return Case(arrays | {"more": more}, sample, settings, honest=False)


def _patches(rng, n):
    """Overlapping pieces of thirty long fields."""

    def sample(rng, n, each=1):
        fields = lfilter([0.5], [1, -0.8], rng.normal(size=(n, 3 * S)))
        u = sliding_window_view(fields, S, axis=1)[:, S : S + each]
        return None, u, np.sin(2 * u) + u.mean(2, keepdims=True)

    arrays = flat(*sample(rng, 30, 14), rng.permutation(420))
    return Case(unlabelled(arrays), sample, PAIRS, honest=False)


def _at_rest(rng, n, *, states=1):
    """Half of the runs start from a standard state, and those are the hard ones."""
    standard = waves(rng, states) * (states > 1)

    def sample(rng, n):
        alpha, usual = rng.uniform(0.05, 0.3, n), rng.random((n, 1, 1)) < 0.5
        u = np.where(usual, standard[rng.integers(states, size=(n, 1))], waves(rng, n, 1))
        return alpha, u, heat(alpha, u) + usual * rng.normal(size=u.shape)

    return Case(native(*sample(rng, n)), sample, honest=states == 1)


def _sorted_offsets(rng, n):
    u = 3 * np.sort(rng.normal(size=n))[:, None, None] + waves(rng, n, 1)
    return None, u, heat(np.full(n, 0.1), u / 5)


def _sobol(rng, n):
    u = qmc.Sobol(4, seed=rng).random_base2(n.bit_length())[:n, None]
    return None, u, 2 + np.sin(3 * u[..., :1]) * u[..., 1:2]


def _equal_speeds(rng, n):
    """Waves at whole speeds from the same states, so that operators share frames too."""

    def sample(rng, n, start=None):
        speed = rng.permutation(n) % 12 + 1.0
        start = waves(rng, n, 1, modes=7) if start is None else start.repeat(n, 0)
        frames = shifted(start[:, :, None], speed[:, None, None, None] * np.arange(3)[:, None] / 64)
        return speed, start, frames[:, :, 1:].reshape(*start.shape[:2], -1)

    speed, u, y = sample(rng, 12, waves(rng, 1, n // 12, modes=7))
    arrays = {"speed": speed, "frames": np.dstack([u, y]).reshape(12, -1, 3, S)}
    settings = {"alpha": {"key": "speed", "axes": "operator"}}
    return Case(
        arrays,
        sample,
        settings | {"y": {"key": "frames", "axes": "operator sample t x"}},
        honest=False,
    )


def materials(rng, n, width=1, alpha=None):
    """Operators with so many parameters that a new one is much harder than a known one."""
    alpha = rng.normal(size=(n, 8)) if alpha is None else alpha
    u = waves(rng, n, width, modes=2)
    mixing = np.random.default_rng(0).normal(size=(8, S))
    return alpha, u, u * (1 + 0.7 * np.sin(alpha @ mixing))[:, None]


def _listed_apart(rng, n):
    """Thirty operators, of which the file lists each function as an operator."""
    alpha = rng.normal(size=(30, 8))[rng.integers(30, size=n)]
    return Case(native(*materials(rng, n, alpha=alpha)), materials, honest=False)


def _shared_channel(rng, n):
    """Forty coefficient fields, each with several sources."""

    def sample(rng, n, each=1):
        field, source = waves(rng, n, 1, modes=7).repeat(each, 1), waves(rng, n, each, modes=1)
        return None, np.stack([field, source], 3), rough(2 * field) + source

    _, u, y = sample(rng, 40, n // 40)
    arrays = {"u": u.reshape(-1, S, 2), "y": y.reshape(-1, S)}
    return Case(
        arrays, sample, PAIRS | {"u": {"key": "u", "axes": "sample x channel"}}, honest=False
    )


_ATOM, _LEVELS = partial(operators, atom=0.5), partial(operators, levels=(0.0, 0.1, 0.4))
KINDS = {
    "operators": _drawn(operators),
    "operators with three functions": _drawn(partial(operators, width=3)),
    "operators with unequally many functions": _uneven,
    "functions": _drawn(functions, flat, settings=PAIRS),
    "two sines": _drawn(_sines, flat, settings=PAIRS),
    "bumps": _drawn(_bumps, flat, settings=PAIRS),
    "sorted bumps": _drawn(partial(_bumps, ordered=True), flat, settings=PAIRS),
    "binary fields": _drawn(_binary, flat, settings=PAIRS),
    "table": _table,
    "survey": _survey,
    "survey sorted by class": partial(_survey, by_class=True),
    "heavy tails": _drawn(partial(operators, scale=_heavy)),
    "sorted rows": _sorted,
    "sorted functions": _rising,
    "sorted test file": _with_test,
    "sorted offsets": _drawn(_sorted_offsets, flat, settings=PAIRS),
    "Sobol's points": _drawn(_sobol, flat, settings={"outputs": ["c4"]}),
    "one input": _one_input,
    "half at rest": _at_rest,
    "atom": _drawn(_ATOM),
    "atom by sample": _drawn(partial(_ATOM, width=2), flat, settings=BY_SAMPLE),
    "levels by sample": _drawn(_LEVELS, flat, settings=BY_SAMPLE),
    "hidden operators": _drawn(partial(clusters, size=3)),
    "clusters in groups": partial(_clusters, group="draw"),
    "windows in groups": partial(_windows, group="draw", view={"stride": {"t": 5}}),
    "whole trajectories": _whole,
    "copies": _copies,
    "clusters": _clusters,
    "windows": _windows,
    "windows behind a stride": partial(_windows, view={"stride": {"t": 5}}),
    "windows behind a slice": partial(_windows, view={"slice": {"t": [0, 2]}}),
    "every third window": partial(_windows, view={"stride": {"sample": 3}}),
    "windows that only touch": partial(_windows, hop=6, shuffle=False),
    "shuffled windows that only touch": partial(_windows, hop=6, shuffle=True),
    "snapshots of waves": partial(_snapshots, evolve=lambda u, t: shifted(u, 0.2 * t)),
    "snapshots of a flow": partial(_snapshots, evolve=_steepening),
    "snapshots in order": partial(_snapshots, evolve=_steepening, shuffle=False),
    "shared inputs": _shared_inputs,
    "three shared inputs": partial(_shared_inputs, inputs=3),
    "inputs from a library": partial(_shared_inputs, inputs=40, width=4),
    "nearly shared inputs": partial(_shared_inputs, jitter=0.01),
    "shifts": partial(_augmented, change=lambda v: [np.roll(v, s, -1) for s in range(0, S, 2)]),
    "shifts between nodes": partial(
        _augmented, change=lambda v: [shifted(v, s / 7) for s in range(6)]
    ),
    "flips and signs": partial(_augmented, change=lambda v: [v, -v, v[..., ::-1], -v[..., ::-1]]),
    "amplitudes": partial(_augmented, change=lambda v: [v * (1 + s / 6) for s in range(6)]),
    "replicated designs": partial(_specimens, loads=False),
    "nearly replicated designs": partial(_specimens, loads=False, jitter=0.002),
    "specimens with a label": partial(_specimens, label=True, jitter=0.05),
    "specimens without a label": _specimens,
    "rounded specimens": partial(_specimens, digits=2),
    "a time series": _weather,
    "a shuffled time series": partial(_weather, clock=True),
    "runs stored time by time": partial(_weather, runs=12),
    "patches": _patches,
    "half from standard states": partial(_at_rest, states=15),
    "three nearly shared inputs": partial(_shared_inputs, inputs=3, jitter=0.003),
    "shared inputs and frames": _equal_speeds,
    "operators listed apart": _listed_apart,
    "a shared channel": _shared_channel,
    "fixed operators": _fixed_operators,
    "shifted alpha": partial(_with_test, nu=(0.0, 0.08)),
}


def make_case(kind, seed=0):
    rng = np.random.default_rng([seed, zlib.crc32(kind.encode())])
    return KINDS[kind](rng, int(rng.integers(300, 900)))
