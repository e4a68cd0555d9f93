"""The rules of every race: how soon a model of ours reaches a peer's error after 3, 30 and 120 s.

Both sides get the same samples, and errors are matched on validation data. A side is a function of
(seconds, seed, **settings) that returns a `Result`. Ours also takes `steps` in place of seconds.
"""

import statistics
import sys
from functools import cache, partial
from typing import NamedTuple

import torch

import mnobench
from mnobench.api import Recipe
from mnobench.fitting.candidates import fit_candidate
from mnobench.registry import Registry
from mnobench.scoring.predict import predict
from mnobench.suite.plan import make_plan
from timing import rel_l2, timed

BUDGETS, TUNED_UP_TO = (3, 30, 120), 30
SEEDS = (0, 1, 2)
LEAD = 10  # our side is tuned for a budget that is so many times smaller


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


def tuned(side, seconds, choices):
    """Starts from the first value of each setting, and tries the others one at a time."""
    best = {key: values[0] for key, values in choices.items()}
    if not (others := [(key, value) for key, values in choices.items() for value in values[1:]]):
        return best
    least = side(seconds, 0, **best).validation
    for key, value in others:
        error = side(seconds, 0, **best | {key: value}).validation
        print(f"{seconds} s, {key} {value}: {error:.5f} against {least:.5f}", file=sys.stderr)
        if error < least:
            best, least = best | {key: value}, error
    return best


def settings_by_budget(side, choices, lead=1):
    """Every choice is tried for the shorter budgets. A longer fit also tries a lower rate."""
    for seconds in BUDGETS:
        if seconds <= TUNED_UP_TO:
            settings = tuned(side, seconds / lead, choices)
        elif choices:
            rates = {"lr": (settings["lr"], settings["lr"] / 3)}
            settings = tuned(side, seconds / lead, {k: (v,) for k, v in settings.items()} | rates)
        yield settings


def ours(card, name, seconds, seed, *, error=rel_l2, **keys):
    """One fit of an architecture. All of its time counts, including the validation checks."""
    training = {key: keys.pop(key) for key in [*keys] if key in Recipe.__dataclass_fields__}
    model = {"name": name, "settings": keys, "training": training}
    suite = {"datasets": [card], "models": [model], "training": {"seconds": seconds}, "bounds": []}
    (candidate,) = make_plan(suite, Registry.installed()).cells[0].model.candidates
    data = mnobench.dataset(card, seed)
    train, *others = map(data.samples, ("train", "validation", "test"))
    seconds, (fitted, _) = timed(
        fit_candidate, candidate, data.problem, train, others[0], seed=seed
    )
    return Result(seconds, *(error(predict(fitted, part.inputs), part.y) for part in others))


def soonest(side, target, steps):
    """The fewest steps that reach a peer's result, to within a fifth, or else the last tried."""

    def fit(steps):
        return median(partial(side, None, steps=steps))

    too_few, found = steps // 2, fit(steps)
    while found.validation > target.validation:
        if 2 * found.seconds > target.seconds:
            return steps, found
        too_few, steps = steps, 2 * steps
        found = fit(steps)
    for _ in range(2):
        middle = round((too_few * steps) ** 0.5)
        tried = fit(middle)
        if tried.validation > target.validation:
            too_few = middle
        else:
            steps, found = middle, tried
    return steps, found


def race(name, peer, choices, own, own_choices=None):
    """The rows of one race. Without `own_choices`, our side has its default settings."""
    rows, steps, peer = [], 8, cache(peer)
    own(None, 0, steps=steps)  # imports and first calls are left out on both sides
    peer(0.5, 0, **{key: values[0] for key, values in choices.items()})
    both = settings_by_budget(peer, choices), settings_by_budget(own, own_choices or {}, LEAD)
    for seconds, settings, own_settings in zip(BUDGETS, *both, strict=True):
        theirs = median(partial(peer, seconds, **settings))
        steps, found = soonest(partial(own, **own_settings), theirs, steps)
        reached = found.validation <= theirs.validation
        sides = [
            f"{r.validation:.3g} (test {r.test:.3g}) in {r.seconds:.2f} s" for r in (theirs, found)
        ]
        rows.append(
            (
                f"{name}, {seconds} s",
                f"{theirs.seconds / found.seconds:.1f} times sooner" if reached else "not reached",
                f"{sides[0]} with {settings}; {sides[1]} with {steps} steps of {own_settings}",
            )
        )
        print(*rows[-1], sep=" | ", file=sys.stderr)
    return rows
