"""`mno` against DeepXDE's MIONet, on the same samples."""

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
SMALL = MNO(width=32, P=12, H=4, alpha_depth=1, trunk_depth=1)


def mionet(family, data, activation, lr, seconds, harmonics):
    """Seconds, validation and test error of 4 x 128 networks, batches of 256, Adam with cosine."""
    import deepxde as dde

    features = Features(family.problem(), frequencies=None if harmonics else 0)
    features.calibrate(data[0])

    def arrays(samples):
        inputs = samples.inputs
        alpha = features.alpha(inputs).repeat_interleave(inputs.u.shape[1], dim=0)
        parts = alpha, features.u(inputs).flatten(0, 1), features.x(inputs)[0, 0]
        y = features.target(samples.y).flatten(0, 1)[..., 0]
        return tuple(part.numpy() for part in parts), y.numpy()

    def train(steps):
        dde.config.set_random_seed(0)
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


def tuned_mionet(family, harmonics):
    """The best of six settings at a tenth of the budget, trained for the whole of it."""
    os.environ["DDE_BACKEND"] = "pytorch"
    data = splits(family)
    best = min(
        itertools.product(("relu", "gelu"), (1e-3, 3e-3, 1e-2)),
        key=lambda choice: mionet(family, data, *choice, BUDGET / 10, harmonics)[1],
    )
    return best, mionet(family, data, *best, BUDGET, harmonics)


def time_to_reach(family, validation_error):
    """The quickest size and budget at which five seeds of five reach a validation error."""
    data, found = splits(family), []
    fit(SMALL, family, data, steps=5)
    for name, architecture in (("small", SMALL), ("default", MNO())):
        for steps in (round(30 * 1.25**k) for k in range(20)):
            runs = []
            for seed in range(5):
                runs.append(fit(architecture, family, data, seed, steps=steps, lr=3e-2, checks=1))
                if runs[-1][1] > validation_error:
                    break
            else:
                seconds, _, errors = zip(*runs, strict=True)
                found.append((statistics.median(seconds), name, steps, max(errors)))
                break
            if found and runs[-1][0] > found[0][0]:
                break
    return min(found)


def at_equal_time(family, seconds):
    data = splits(family)
    steps = round(seconds * 300 / fit(MNO(), family, data, steps=300)[0])
    return steps, fit(MNO(), family, data, steps=steps)


def rows():
    for name, family in (("heat-burgers", HeatBurgers()), ("green", Green())):
        steps, (our_seconds, _, our_error) = apart(at_equal_time, family, BUDGET)
        for harmonics in (False, True):
            peer = "MIONet with our features of x" if harmonics else "MIONet"
            (activation, lr), (spent, validation, error) = apart(tuned_mionet, family, harmonics)
            seconds, size, short, reached = apart(time_to_reach, family, validation)
            yield (
                f"Time to the error of {peer}, `{name}`",
                f"{spent / seconds:.0f} times less",
                f"{error:.4f} in {spent:.1f} s ({activation}, lr {lr:g}); "
                f"{reached:.4f} in {seconds:.2f} s ({size}, {short} steps)",
            )
            yield (
                f"Error at equal time against {peer}, `{name}`",
                f"{our_error / error:.2f} of it",
                f"{our_error:.4f} in {our_seconds:.1f} s ({steps} steps)",
            )
