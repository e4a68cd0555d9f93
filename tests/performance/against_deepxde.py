"""`mno` against DeepXDE's MIONet, on the same samples and with the same features of x."""

import contextlib
import io
import itertools
import os
import statistics

from mnobench.api import Features
from mnobench_families.green import Green
from mnobench_families.heat_burgers import HeatBurgers
from mnobench_models.mno import MNO
from timing import apart, fit, rel_l2, splits, timed

BUDGET = 30
SEEDS = (0, 1, 2)


def mionet(family, data, activation, lr, seconds, seed=0):
    """Seconds, validation and test error of 4 x 128 networks, batches of 256, Adam with cosine."""
    import deepxde as dde

    features = Features(family.problem(), frequencies=None)
    features.calibrate(data[0])

    def arrays(samples):
        inputs = samples.inputs
        alpha = features.alpha(inputs).repeat_interleave(inputs.u.shape[1], dim=0)
        parts = alpha, features.u(inputs).flatten(0, 1), features.x(inputs)[0, 0]
        y = features.target(samples.y).flatten(0, 1)[..., 0]
        return tuple(part.numpy() for part in parts), y.numpy()

    def train(steps):
        dde.config.set_random_seed(seed)
        (x, y), validation = arrays(data[0]), arrays(data[1])
        widths = ([part.shape[1], 128, 128, 128, 128] for part in x)
        net = dde.nn.MIONetCartesianProd(*widths, activation, "Glorot normal")
        model = dde.Model(dde.data.QuadrupleCartesianProd(x, y, *validation), net)
        model.compile("adam", lr=lr, decay=("cosine", steps, 0))
        return timed(model.train, iterations=steps, batch_size=256, display_every=steps)[0], model

    def error(model, samples):
        raw = samples.y.new_tensor(model.predict(arrays(samples)[0]))
        return rel_l2(features.output(raw[..., None]), samples.y)

    with contextlib.redirect_stdout(io.StringIO()):
        spent, model = train(round(seconds * 100 / train(100)[0]))
    return spent, error(model, data[1]), error(model, data[2])


def medians(runs):
    return [statistics.median(column) for column in zip(*runs, strict=True)]


def tuned_mionet(family):
    """The best of six settings at a tenth of the budget, trained for the whole of it."""
    os.environ["DDE_BACKEND"] = "pytorch"
    data = splits(family)
    best = min(
        itertools.product(("relu", "gelu"), (1e-3, 3e-3, 1e-2)),
        key=lambda choice: mionet(family, data, *choice, BUDGET / 10)[1],
    )
    return best, medians(mionet(family, data, *best, BUDGET, seed) for seed in SEEDS)


def time_to_reach(family, validation_error):
    """The fewest steps at which `mno`, with all else at its default, reaches a validation error."""
    data = splits(family)
    fit(MNO(), family, data, steps=5)
    for steps in (round(20 * 1.07**k) for k in range(60)):
        seconds, validation, error = medians(
            fit(MNO(), family, data, seed, steps=steps) for seed in SEEDS
        )
        if validation <= validation_error:
            return steps, seconds, error
    raise RuntimeError(f"mno did not reach {validation_error:.4f}")


def at_equal_time(family, seconds):
    data = splits(family)
    steps = round(seconds * 300 / fit(MNO(), family, data, steps=300)[0])
    return steps, fit(MNO(), family, data, steps=steps)


def rows():
    for name, family in (("heat-burgers", HeatBurgers()), ("green", Green())):
        (activation, lr), (spent, validation, error) = apart(tuned_mionet, family)
        steps, seconds, reached = apart(time_to_reach, family, validation)
        yield (
            f"Time for `mno` to reach the error of MIONet, `{name}`",
            f"{spent / seconds:.0f} times less",
            f"{error:.4f} in {spent:.1f} s ({activation}, lr {lr:g}); "
            f"{reached:.4f} in {seconds:.2f} s ({steps} steps)",
        )
        steps, (seconds, _, reached) = apart(at_equal_time, family, spent)
        yield (
            f"Error at equal time, `{name}`",
            f"{reached / error:.2f} of MIONet's",
            f"{reached:.4f} in {seconds:.1f} s ({steps} steps)",
        )
