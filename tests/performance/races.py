"""The rules of every race: how soon a model of ours reaches a peer's error after 3, 30 and 120 s.

Both sides get the same samples, and errors are matched on validation data. A peer is a function of
(seconds, seed, **settings) that returns a `Result`.
"""

import statistics
import sys
from functools import cache
from typing import NamedTuple

import torch

import mnobench
from mnobench.fitting.candidates import fit_candidate
from mnobench.registry import Registry
from mnobench.scoring.predict import predict
from mnobench.suite.plan import make_plan
from timing import rel_l2, timed

BUDGETS, TUNED_UP_TO = (3, 30, 120), 30
SEEDS = (0, 1, 2)


class Result(NamedTuple):
    seconds: float
    validation: float
    test: float


def median(run):
    return Result(*map(statistics.median, zip(*map(run, SEEDS), strict=True)))


def optimizer_for(parameters, name, lr, weight_decay):
    if name == "adam":
        return torch.optim.AdamW(parameters, lr, weight_decay=weight_decay, fused=True)
    from pytorch_optimizer import SOAP

    return SOAP(parameters, lr, weight_decay=weight_decay, max_precondition_dim=256)


def tuned(peer, seconds, choices):
    """Starts from the first value of each setting, and tries the others one at a time."""
    best = {key: values[0] for key, values in choices.items()}
    least = peer(seconds, 0, **best).validation
    for key, value in ((key, value) for key, values in choices.items() for value in values[1:]):
        error = peer(seconds, 0, **best | {key: value}).validation
        print(f"{seconds} s, {key} {value}: {error:.5f} against {least:.5f}", file=sys.stderr)
        if error < least:
            best, least = best | {key: value}, error
    return best


def ours(card, model, steps, seed, error=rel_l2):
    """One fit of an entry of a suite. All of its time counts, including the validation checks."""
    suite = {"datasets": [card], "models": [model], "training": {"steps": steps}, "bounds": []}
    (candidate,) = make_plan(suite, Registry.installed()).cells[0].model.candidates
    data = mnobench.dataset(card, seed)
    train, *others = map(data.samples, ("train", "validation", "test"))
    seconds, (fitted, _) = timed(
        fit_candidate, candidate, data.problem, train, others[0], seed=seed
    )
    return Result(seconds, *(error(predict(fitted, part.inputs), part.y) for part in others))


def soonest(fit, target, steps):
    """The fewest steps that reach a peer's result, to within a fifth, or else the last tried."""
    too_few, found = steps // 2, median(lambda seed: fit(steps, seed))
    while found.validation > target.validation:
        if 2 * found.seconds > target.seconds:
            return steps, found
        too_few, steps = steps, 2 * steps
        found = median(lambda seed, steps=steps: fit(steps, seed))
    for _ in range(2):
        middle = round((too_few * steps) ** 0.5)
        tried = median(lambda seed, middle=middle: fit(middle, seed))
        if tried.validation > target.validation:
            too_few = middle
        else:
            steps, found = middle, tried
    return steps, found


def race(name, peer, choices, fit):
    """The rows of one race. `fit` takes the steps and the seed."""
    rows, steps, peer = [], 8, cache(peer)
    fit(steps, 0)  # imports and first calls are left out on both sides
    peer(0.5, 0, **{key: values[0] for key, values in choices.items()})
    for seconds in BUDGETS:
        if seconds <= TUNED_UP_TO:
            settings = tuned(peer, seconds, choices)
        else:  # a longer fit may do better at a lower rate
            rates = settings["lr"], settings["lr"] / 3
            settings = tuned(peer, seconds, {k: (v,) for k, v in settings.items()} | {"lr": rates})
        theirs = median(lambda seed, s=seconds, own=settings: peer(s, seed, **own))
        steps, found = soonest(fit, theirs, steps)
        reached = found.validation <= theirs.validation
        sides = [
            f"{r.validation:.3g} (test {r.test:.3g}) in {r.seconds:.2f} s" for r in (theirs, found)
        ]
        rows.append(
            (
                f"{name}, {seconds} s",
                f"{theirs.seconds / found.seconds:.1f} times sooner" if reached else "not reached",
                f"{sides[0]} with {settings}; {sides[1]} with {steps} steps",
            )
        )
        print(*rows[-1], sep=" | ", file=sys.stderr)
    return rows
