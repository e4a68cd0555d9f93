"""The fit stage: size each candidate, fit it, and keep the best on validation data."""

import bisect
import math
import time
from copy import deepcopy
from dataclasses import dataclass, replace

from mnobench.api import Architecture, Features, Model, Problem, Recipe, Samples
from mnobench.data.dataset import Dataset
from mnobench.errors import MnobenchError, NotApplicable, NumericalError
from mnobench.fitting.trainer import Trainer
from mnobench.isolation import isolated
from mnobench.scoring.trial import scales_are_independent
from mnobench.scoring.witness import testify
from mnobench.suite.models import Candidate, Entrant

_MAX_WIDTH = 4096


@dataclass(frozen=True, kw_only=True)
class FitInfo:
    candidate: int
    seconds: float
    cpu_seconds: float
    history: list[dict[str, float]]
    testimony: list[float]
    """Some predictions of the model as it was trained."""


def build(architecture: Architecture, problem: Problem) -> Model:
    model = architecture.build(deepcopy(problem))
    if not isinstance(model, Model):
        got = type(model).__name__
        raise MnobenchError(f"`build` returned a {got}, which must subclass mnobench.api.Model")
    return model


def fit_candidate(
    candidate: Candidate,
    problem: Problem,
    train: Samples,
    validation: Samples,
    *,
    seed: int = 0,
    device: str = "cpu",
) -> tuple[Model, Trainer]:
    """A fitted model in evaluation mode, and the trainer that holds its history."""
    trainer = Trainer(
        problem=deepcopy(problem),
        samples=train.to(device),
        validation=validation.to(device),
        recipe=candidate.recipe,
        seed=seed,
        device=device,
    )
    calibration = validation if scales_are_independent(problem, train, validation) else train
    with isolated(seed):
        model = build(candidate.architecture, problem)
        for module in model.modules():
            if isinstance(module, Features):
                module.calibrate(calibration)
        candidate.architecture.fit(model.to(device), trainer)
    return model.eval(), trainer


def fit_entrant(entrant: Entrant, dataset: Dataset) -> tuple[Model, FitInfo]:
    """The best of an entrant's candidates. Its time is that of the whole search."""
    problem, seed, device = dataset.problem, dataset.seed, dataset.device
    candidates = [sized(entrant, index, problem) for index in range(len(entrant.candidates))]
    # One yardstick for all: their training loss if they share one, and else the relative error.
    losses = {candidate.recipe.loss for candidate in candidates}
    yardstick = Recipe(loss=losses.pop() if len(losses) == 1 else "rel_l2")
    data = dataset.train, dataset.validation  # drawing them is no part of the fit's time
    wall, cpu = time.perf_counter(), time.process_time()
    best: tuple[float, int, Model, Trainer] | None = None
    for index, candidate in enumerate(candidates):
        try:
            model, trainer = fit_candidate(candidate, problem, *data, seed=seed, device=device)
        except (NumericalError, NotApplicable):
            if best is None and index == len(candidates) - 1:
                raise
            continue
        finally:
            if dataset.drop_altered():
                data = dataset.train, dataset.validation
        judge = replace(trainer, samples=data[0], validation=data[1], recipe=yardstick)
        error = judge.error(model) if len(candidates) > 1 else 0.0
        error = error if math.isfinite(error) else math.inf
        if best is None or error < best[0]:
            best = (error, index, model, trainer)
    assert best is not None
    _, index, model, trainer = best
    return model, FitInfo(
        candidate=index,
        seconds=time.perf_counter() - wall,
        cpu_seconds=time.process_time() - cpu,
        history=trainer.history,
        testimony=testify(model, dataset.validation),
    )


def sized(entrant: Entrant, index: int, problem: Problem) -> Candidate:
    """A candidate at the greatest width that fits the entrant's parameter budget."""
    candidate, budget = entrant.candidates[index], entrant.parameters
    if budget is None or candidate.architecture.resized(64) is None:
        return candidate

    def at(width: int) -> Architecture:
        return candidate.architecture.resized(width) or candidate.architecture

    def count(width: int) -> int:
        with isolated():
            return build(at(width), problem).count_parameters()

    if count(1) > budget:
        raise NotApplicable(f"needs at least {count(1):,} parameters; the budget is {budget:,}")
    limit = 2
    while limit < _MAX_WIDTH and count(limit) <= budget:
        limit *= 2
    width = bisect.bisect_right(range(1, limit + 1), budget, key=count)
    return replace(candidate, architecture=at(width))
