"""One call of `minimize`, as an object that can be stopped after any step and carry on."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, nullcontext
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from mnobench.api import Model, Samples, Training
from mnobench.api.data import select
from mnobench.errors import NumericalError
from mnobench.fitting.batches import Batches
from mnobench.fitting.callbacks import Callback
from mnobench.fitting.optimizer import ScheduledOptimizer
from mnobench.fitting.overshoot import shorten

_RELAPSE = 5  # the factor by which the last error must exceed the best, to be worth a warning
_GUARDED = 8  # the first steps, which are shortened if they raise the loss of their own batch
# A fit that its later steps did not help has diverged if its loss or weights grew by these factors.
_LOSS_RISE, _WEIGHT_RISE = 1.5, 30
_CHECK_TIME = 0.1  # the most of a budget in seconds that checks between steps may take
# Steps in bfloat16 fit the rounded weights. The rest of the steps fit those that will be scored.
_REDUCED = 0.8
_SOLVE_FUNCTIONS = 16_384  # the most that a last layer is solved on
_COUNTERS = (
    "steps",
    "total",
    "initial",
    "_first_loss",
    "_first_size",
    "_checks",
    "_most_checks",
    "_best",
    "_score",
    "_best_state",
    "_kept",
    "_last",
)


class Loop:
    """The training loop. Its `state_dict` omits only the model and the global random generators.

    `measure` is a batch's loss as a number. Unlike `objective` it must change nothing, since it is
    called between steps. With `solves`, the model may solve for its last layer after the last step.
    """

    def __init__(
        self,
        training: Training,
        model: nn.Module,
        parameters: list[nn.Parameter],
        objective: Callable[[Samples], Tensor],
        *,
        measure: Callable[[Samples], float],
        gain: float,
        penalty: Callable[[], Tensor] | None,
        after_step: Callable[[], None] | None,
        callbacks: Sequence[Callback] = (),
        own_objective: bool = False,
        solves: bool = False,
    ) -> None:
        self._solves, self._measure = solves, measure
        self.own_objective = own_objective
        """Whether the architecture has replaced the recipe's loss."""
        self._training, self._recipe, self._model = training, training.recipe, model
        self._objective, self._gain, self._penalty = objective, gain, penalty
        self._project = torch.no_grad()(after_step or (lambda: None))
        self._parameters, self._callbacks = parameters, callbacks
        self._optimizer = ScheduledOptimizer(model, parameters, self._recipe)
        self._batches = Batches(training.samples, self._recipe, training.seed)
        self.steps, self.total = 0, self._recipe.steps
        """With a limit in seconds, the total is an estimate."""
        self._limit: float | None = None
        self._started = time.perf_counter()
        self.initial = self._best = self._score = math.inf
        self._checks, self._most_checks, self._kept = 0, self._recipe.checks, 0
        self._first_loss = self._first_size = self._last = math.inf
        self._best_state: dict[str, Tensor] = {}
        self.loss = torch.zeros(())
        """The loss of the last batch. Reading it makes a GPU finish its work."""

    def start(self, seconds: float | None) -> None:
        """`seconds` replaces the recipe's steps."""
        begun = time.perf_counter()
        self._project()
        self.initial = self._validate()
        self._model.train()
        self._started = time.perf_counter()
        if seconds is not None:  # the last check takes as long as the first
            self._limit = seconds - 2 * (check := self._started - begun)
            if self._most_checks * check > _CHECK_TIME * abs(seconds):
                self._most_checks = int(_CHECK_TIME * seconds / check)

    @property
    def done(self) -> bool:
        return self.steps >= self.total

    @property
    def seconds_left(self) -> float:
        return (self.total - self.steps) * (time.perf_counter() - self._started) / self.steps

    def step(self) -> float | None:
        """Returns the validation error, if this step has a check."""
        for callback in self._callbacks:
            callback.before_loss(self.steps, self.total)
        self.steps += 1
        self._evaluate(batch := next(self._batches).to(self._training.device))
        if self._limit is not None:
            self._estimate_total(self._limit)
        try:
            self._update(batch)
        except torch.linalg.LinAlgError as failure:
            raise self._diverged("the gradients are not finite") from failure
        for callback in self._callbacks:
            callback.after_update()
        self._project()
        due = self.steps * self._most_checks // self.total
        return self._check(due) if due > self._checks or self.done else None

    def _evaluate(self, batch: Samples) -> Tensor:
        """Sets the gradients, and returns the quantity that they belong to."""
        reduced = self._recipe.precision == "bfloat16" and self.steps <= _REDUCED * self.total
        with torch.autocast(batch.y.device.type, torch.bfloat16) if reduced else nullcontext():
            self.loss = self._objective(batch)
        total = (self.loss if self._penalty is None else self.loss + self._penalty()) * self._gain
        gradients: Sequence[Tensor]
        gradients = torch.autograd.grad(total, self._parameters, materialize_grads=True)
        for callback in self._callbacks:
            gradients = callback.gradients(gradients, self.loss * self._gain)
        if self._recipe.clip:
            norm = nn.utils.get_total_norm(gradients)
            factor = (self._recipe.clip * self._gain / norm).clamp(max=1)
            gradients = tuple(gradient * factor for gradient in gradients)
        self._optimizer.set_gradients(gradients)
        return total.detach()

    def _update(self, batch: Samples) -> None:
        """The optimizer's step. In the first ones it does not know the loss's curvature yet."""
        step = partial(self._optimizer.step, self.steps, self.total, partial(self._evaluate, batch))
        if self.steps > _GUARDED:
            step()
            return
        before, origin = self._measure(batch), [p.detach().clone() for p in self._parameters]
        if self.steps == 1:
            self._first_loss, self._first_size = before, self._largest_weight()
        step()
        loss = partial(self._measure, batch)
        shorten(self._parameters, origin, loss, before, least=self.total <= _GUARDED)

    def _estimate_total(self, limit: float) -> None:
        self.total = max(
            self.steps, int(self.steps * limit / (time.perf_counter() - self._started))
        )
        if self.steps.bit_count() == 1:
            self._optimizer.replan(self.total)

    def _check(self, count: int) -> float:
        self._checks, self._last = count, self._validate()
        if not (math.isfinite(self._last) and self.loss.isfinite()):
            raise self._diverged("the loss is not finite")
        return self._last

    def _validate(self) -> float:
        """Returns the validation error, and keeps the weights if they are the best so far.

        The starting weights count too, but trained ones that are just as good replace them. So do
        any that were trained on the model's own objective, which may only prepare a later stage.
        """
        with ExitStack() as stack:
            surcharge = math.prod(stack.enter_context(c.validating()) for c in self._callbacks)
            error = self._training.error(self._model)
            score = max(error * surcharge, error / surcharge)  # a loss may be negative
            allowed = self.own_objective or not error > self.initial
            if allowed and (not self._kept or score < self._score):
                self._best, self._score, self._kept = error, score, self.steps
                self._best_state = {name: t.clone() for name, t in self._model.state_dict().items()}
        return error

    def finish(self) -> list[str]:
        """Restores the best weights, and returns any warnings for the record."""
        if not (self._kept >= min(_GUARDED + 1, self.steps) and self._best < self.initial):
            self._refuse_runaway()
        self._model.load_state_dict(self._best_state)
        self._model.eval()
        solved = self._solves and isinstance(self._model, Model) and self._solve(self._model)
        if not (self._kept or solved):
            return [
                "training did not lower its validation error, so the starting weights are kept. "
                "Give it more steps or data, or a lower `training.lr`"
            ]
        relapse = (
            f"its validation error rose from {self._best:.3g} at step {self._kept:,} to "
            f"{self._last:.3g} at the end, so the earlier weights are kept. Lower `training.lr`"
        )
        return [relapse] if self._last > _RELAPSE * max(self._best, 1e-6) else []

    def _refuse_runaway(self) -> None:
        """Raises if the training loss or the weights have run away.

        Clipped or saturated outputs keep such a model finite. The validation error cannot tell it
        from one that overfits, and a task may cap that error.
        """
        training = self._training
        first = next(Batches(training.samples, self._recipe, training.seed))
        loss = self._measure(first.to(training.device))
        if loss > _LOSS_RISE * max(self._first_loss, 1 / self._gain):  # about that of the mean
            raise self._diverged(f"the loss rose from {self._first_loss:.3g} to {loss:.3g}")
        if (size := self._largest_weight()) > _WEIGHT_RISE * max(self._first_size, 1):
            raise self._diverged(f"the weights grew to {size:.3g}")

    def _diverged(self, sign: str) -> NumericalError:
        parts = (self._recipe.loss.part, self._recipe.optimizer.part)
        return diverged(self.steps, sign, [f'{p.kind} "{p.name}"' for p in parts if p.foreign])

    def _largest_weight(self) -> float:
        return nn.utils.get_total_norm(self._parameters, math.inf).item()

    def _solve(self, model: Model) -> bool:
        """Solves for the last layer. Returns whether that lowered the error, and so was kept."""
        if type(model).solve_last_layer is Model.solve_last_layer:
            return False
        samples = self._training.samples
        # It reads at most half as many functions as the steps did, so it is a small part of a fit.
        functions = min(_SOLVE_FUNCTIONS, max(1, self.steps * self._recipe.batch // 2))
        operators = max(1, functions // samples.ids.shape[1])
        with torch.no_grad():
            model.solve_last_layer(select(samples, slice(operators), slice(functions)))
        if not (better := self._training.error(model) < self._best):
            model.load_state_dict(self._best_state)
        return better

    def state_dict(self) -> dict[str, Any]:
        return {
            **{name: getattr(self, name) for name in _COUNTERS},
            "limit": self._limit,
            "seconds": time.perf_counter() - self._started,
            "optimizer": self._optimizer.state_dict(),
            "batches": self._batches.state_dict(),
            "callbacks": [callback.state_dict() for callback in self._callbacks],
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        vars(self).update({name: state[name] for name in _COUNTERS})
        self._optimizer.load_state_dict(state["optimizer"])
        self._batches.load_state_dict(state["batches"])
        for callback, own in zip(self._callbacks, state["callbacks"], strict=True):
            callback.load_state_dict(own)
        self._limit, self._started = state["limit"], time.perf_counter() - state["seconds"]
        self._model.train()


def diverged(step: int, sign: str, suspects: Sequence[str] = ()) -> NumericalError:
    advice = "Try a lower `training.lr`" + "".join(f", or check the {name}" for name in suspects)
    return NumericalError(f"training diverged by step {step}: {sign}. {advice}.")
