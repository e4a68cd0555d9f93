"""What the measurements share."""

import time

import torch

from mnobench.api import Draw, Recipe
from mnobench.execution.worker import Worker
from mnobench.fitting.candidates import fit_candidate
from mnobench.scoring.predict import predict
from mnobench.suite.models import Candidate


def apart(function, *args):
    """The result of a call in a new process with one thread."""
    worker = Worker(threads=1)
    try:
        return worker.call(function, *args)
    finally:
        worker.close()


def timed(function, *args, **keywords):
    start = time.process_time()
    result = function(*args, **keywords)
    return time.process_time() - start, result


def peak_megabytes():
    """The most memory that this process has held. Unlike getrusage, it ignores the parent's."""
    with open("/proc/self/status") as status:  # noqa: PTH123
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1000


def splits(family, n_alpha=256, n_u=16, **layout):
    """Training, validation and test samples, as the shipped cards have them."""
    return (
        family.draw(Draw(n_alpha=n_alpha, n_u=n_u, **layout)),
        family.draw(Draw(split="validation", n_alpha=128, n_u=4, **layout)),
        family.draw(Draw(split="test", n_alpha=2048, n_u=2)),
    )


def rel_l2(prediction, y):
    prediction = torch.asarray(prediction, copy=True).reshape(y.shape)
    return ((prediction - y).norm(dim=(2, 3)) / y.norm(dim=(2, 3))).mean().item()


def fit(architecture, family, data, seed=0, **recipe):
    """The seconds of a whole fit, then its validation and test errors."""
    candidate = Candidate(architecture=architecture, recipe=Recipe(**recipe))
    seconds, (model, _) = timed(fit_candidate, candidate, family.problem(), *data[:2], seed=seed)
    return seconds, *(rel_l2(predict(model, part.inputs), part.y) for part in data[1:])
