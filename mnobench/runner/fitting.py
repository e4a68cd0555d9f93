"""The fit stage: size each candidate, fit it, and keep the best on validation data."""

import bisect
import math
import time
from dataclasses import dataclass, replace

import torch

from mnobench.api import Architecture, Features, Model, Problem, Samples
from mnobench.errors import MnobenchError, NotApplicable, NumericalError
from mnobench.runner.source import count_shared
from mnobench.runner.trainer import Trainer
from mnobench.suite.models import Candidate, Entrant

_MIN_CALIBRATION = 16  # operators; fewer give poor scales
_MAX_WIDTH = 4096


@dataclass(frozen=True, kw_only=True)
class FitInfo:
    candidate: int
    seconds: float
    cpu_seconds: float
    history: list[dict[str, float]]


def scales_are_independent(problem: Problem, train: Samples, validation: Samples) -> bool:
    """Whether features are calibrated on the validation operators, apart from the training ones."""
    enough = len(validation) >= _MIN_CALIBRATION
    return problem.iid_operators and enough and not count_shared(validation, train)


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
        problem=problem,
        samples=train.to(device),
        validation=validation.to(device),
        recipe=candidate.recipe,
        seed=seed,
        device=device,
    )
    calibration = validation if scales_are_independent(problem, train, validation) else train
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        model = candidate.architecture.build(problem)
        if not isinstance(model, Model):
            got = type(model).__name__
            raise MnobenchError(f"`build` returned a {got}, which must subclass mnobench.api.Model")
        for module in model.modules():
            if isinstance(module, Features):
                module.calibrate(calibration)
        candidate.architecture.fit(model.to(device), trainer)
    return model.eval(), trainer


def fit_entrant(
    entrant: Entrant, problem: Problem, train: Samples, validation: Samples, seed: int, device: str
) -> tuple[Model, FitInfo]:
    """The best of an entrant's candidates. Its time is that of the whole search."""
    candidates = [sized(entrant, index, problem) for index in range(len(entrant.candidates))]
    wall, cpu = time.perf_counter(), time.process_time()
    best: tuple[float, int, Model, Trainer] | None = None
    for index, candidate in enumerate(candidates):
        try:
            model, trainer = fit_candidate(
                candidate, problem, train, validation, seed=seed, device=device
            )
        except (NumericalError, NotApplicable):
            if best is None and index == len(candidates) - 1:
                raise
            continue
        # One yardstick for all, even where the search varies the training loss.
        judge = replace(trainer, recipe=candidates[0].recipe)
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
    )


def sized(entrant: Entrant, index: int, problem: Problem) -> Candidate:
    """A candidate at the greatest width that fits the entrant's parameter budget."""
    candidate, budget = entrant.candidates[index], entrant.parameters
    if budget is None or candidate.architecture.resized(64) is None:
        return candidate

    def at(width: int) -> Architecture:
        return candidate.architecture.resized(width) or candidate.architecture

    def count(width: int) -> int:
        with torch.random.fork_rng(devices=[]):
            return at(width).build(problem).count_parameters()

    if count(1) > budget:
        raise NotApplicable(f"needs at least {count(1):,} parameters; the budget is {budget:,}")
    limit = 2
    while limit < _MAX_WIDTH and count(limit) <= budget:
        limit *= 2
    width = bisect.bisect_right(range(1, limit + 1), budget, key=count)
    return replace(candidate, architecture=at(width))
