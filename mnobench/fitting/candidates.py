"""Fits one candidate: an architecture with its settings and training recipe."""

from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from typing import Any

from torch import Tensor

from mnobench.api import Architecture, Family, Model, Problem, Samples
from mnobench.api.memory import available_memory
from mnobench.errors import InputError, NotApplicable
from mnobench.fitting.assembly import Assembly
from mnobench.fitting.batches import in_steps
from mnobench.fitting.rounding import round_the_rest
from mnobench.fitting.session import Endless, Session
from mnobench.fitting.trainer import Trainer
from mnobench.isolation import isolated
from mnobench.scoring.trial import scales_are_independent
from mnobench.storage.samples import size_in_bytes
from mnobench.suite.models import Candidate
from mnobench.tasks.base import tasks_of

_SCALE_BYTES = 2**26  # about so much of large training data sets a model's scales


def fit_candidate(
    candidate: Candidate,
    problem: Problem,
    train: Samples,
    validation: Samples,
    *,
    seed: int = 0,
    device: str = "cpu",
    session: Session | None = None,
    start: dict[str, Tensor] | None = None,
    family: Family | None = None,
) -> tuple[Model, Trainer]:
    """Returns the fitted model in evaluation mode, and the trainer that holds its history.

    `start` is the `state_dict` of a model to start from. That model's scaling is kept.
    """
    counted_later = any(task.counts_epochs for task in tasks_of(problem))
    trainer = Trainer(
        problem=deepcopy(problem),
        validation=_placed(validation, device),
        samples=_placed(train, device),
        recipe=candidate.recipe if counted_later else in_steps(candidate.recipe, train),
        seed=seed,
        device=device,
        session=session or Session(budget=candidate.recipe.seconds),
        family=family,
    )
    calibration = validation
    if not scales_are_independent(problem, train, validation):
        calibration = train[:: max(1, min(len(train) // 32, size_in_bytes(train) // _SCALE_BYTES))]
    with isolated(seed):
        assembly = Assembly(candidate.architecture, problem)
        model = assembly.build(calibration) if start is None else _inherited(assembly, start)
        blank = deepcopy(model.state_dict()) if candidate.recipe.quantise else None
        assembly.fit(model.to(device), trainer)
    if start is not None and not (trainer.session.claims or trainer.session.steps):
        raise NotApplicable("`start_from` needs a model that is trained by steps; this one is not")
    for key in () if trainer.session.claims else ("augment", "unsolved"):
        if getattr(candidate.recipe, key):
            trainer.session.notes.append(
                f"`{key}` had no effect, since it does not call `minimize`"
            )
    if blank is not None:
        round_the_rest(model, blank)
    return model.eval(), trainer


def _inherited(assembly: Assembly, state: dict[str, Tensor]) -> Model:
    try:
        return assembly.restore({name: tensor.clone() for name, tensor in state.items()}).train()
    except RuntimeError as error:  # torch names each tensor with both its shapes
        faults = " ".join(" ".join(str(error).splitlines()[1:3]).split())
        raise InputError(f"start_from: its weights do not fit this model: {faults}") from None


def _placed(samples: Samples, device: str) -> Samples:
    """Moves samples to the device if they need at most a quarter of its free memory.

    A task may make two more copies there. Larger data stay on the CPU, and each batch is
    moved when it is used.
    """
    if device == "cpu" or size_in_bytes(samples) > available_memory(device) / 4:
        return samples
    return samples.to(device)


def fit_in_budget(
    candidate: Candidate,
    problem: Problem,
    data: Callable[[], tuple[Samples, Samples]],
    *,
    seed: int,
    device: str,
    start: dict[str, Tensor] | None = None,
    family: Family | None = None,
    **followers: Any,
) -> tuple[Model, Trainer]:
    """Fits a candidate as `fit_candidate` does, and shares out a budget in seconds.

    `data` returns the training and validation samples, and `followers` are fields of a `Session`.

    A budget in seconds can be divided only once the calls of `minimize` are known. So if the
    architecture overrides `fit`, that method is first rehearsed with calls that return at once.
    """
    kind, recipe = type(candidate.architecture), candidate.recipe
    keys: dict[str, Any] = followers | {"budget": recipe.seconds}
    recipe.optimizer.component.preload()

    def fit(samples: tuple[Samples, Samples], session: Session) -> tuple[Model, Trainer]:
        return fit_candidate(
            candidate,
            problem,
            *samples,
            seed=seed,
            device=device,
            session=session,
            start=start,
            family=family,
        )

    if recipe.seconds and kind.fit is not Architecture.fit:
        samples, rehearsal = data(), Session(rehearsal=True, **keys)
        with suppress(Exception, Endless):  # a real fault will recur in the real fit
            result = fit(samples, rehearsal)
            if not rehearsal.claims:
                return result
        keys["shares"] = rehearsal.claims
    return fit(data(), Session(**keys))
