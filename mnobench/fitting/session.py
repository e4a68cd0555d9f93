"""The clock, budget, curve and checkpoints that all calls of `minimize` in one fit share."""

import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from mnobench.api import Recipe
from mnobench.fitting.checkpoints import Checkpoints, Learner, Unresumable
from mnobench.fitting.loop import Loop
from mnobench.fitting.signals import held_signals
from mnobench.isolation import random_states, set_random_states

log = logging.getLogger("mnobench")

MAX_POINTS = 4096  # a training curve with more points is thinned to half
MAX_CALLS = 10_000  # the most calls of `minimize` that a rehearsal counts
_BEAT = 1.0  # seconds between readings of the loss
_NO_STATE = (
    "it gives `minimize` a `penalty`, `after_step` or `objective` but no `state`. If these keep "
    "nothing between steps outside the model, pass `state=model`"
)


class Endless(BaseException):
    """Stops the rehearsal of a `fit` that trains until it converges: a rehearsal never does."""


@dataclass(kw_only=True, eq=False)
class Session:
    budget: float | None = None
    """The time allowed for the whole fit, in seconds."""
    shares: Sequence[float] = ()
    """The relative share of the budget for each call of `minimize`, as found by a rehearsal."""
    rehearsal: bool = False
    """If True, calls of `minimize` are only counted, and train nothing."""
    checkpoints: Checkpoints | None = None
    tell: Callable[..., None] = lambda **_: None
    """Reports progress. Its keywords are the numeric fields of a `Progress`."""
    note: Callable[[str], None] = lambda _: None
    history: list[dict[str, float]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """Warnings for the record."""
    claims: list[float] = field(default_factory=list)
    shared_steps: int = 0
    own_steps: int = 0
    """The steps of a plugin's own training loop, as given to `Training.report`."""

    def __post_init__(self) -> None:
        self._wall, self._cpu = time.perf_counter(), time.process_time()
        self._told, self._busy, self._resumable = self._wall, False, True
        self._earlier_steps = self._reported = 0

    @property
    def steps(self) -> int:
        return self.shared_steps + self.own_steps

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._wall

    @property
    def cpu_seconds(self) -> float:
        return time.process_time() - self._cpu

    def run(self, loop: Loop, recipe: Recipe, learner: Learner, id: str) -> None:
        """Runs a loop to its end. It resumes from a checkpoint with this `id`, if there is one."""
        if self._busy:  # a call from within a step is part of that step
            Session().run(loop, recipe, learner, id)
            return
        call = len(self.claims)
        self.claims.append(recipe.steps * (recipe.seconds or self.budget or 1))
        if self.rehearsal:
            if call >= MAX_CALLS or (call and self.seconds > (self.budget or 0)):
                raise Endless
            return
        self._resumable &= learner.complete  # later calls build on this one

        def save(*, end: bool) -> None:
            if not self.checkpoints:
                return
            try:
                if not self._resumable:
                    raise Unresumable(_NO_STATE)
                state: dict[str, Any] = {"id": id, "loop": None if end else loop.state_dict()}
                state |= {"learner": learner.state_dict(), **self._state()}
                self.checkpoints.save(call, state, urgent=not end)
            except Unresumable as reason:
                if not end:  # a call that has finished has lost nothing
                    message = "%s: this fit starts again if it is stopped, since %s"
                    log.warning(message, self.checkpoints.label, reason)
                    self.checkpoints = None

        state = self._resume(call, loop, learner, id)
        if state and state["loop"] is None:
            return
        self._busy = True
        try:
            if not state:
                loop.start(self._allowance(call, recipe))
            while not loop.done:  # repeats only if the program survives a signal
                with held_signals() as signals:
                    while not (loop.done or signals):
                        self._step(loop)
                        if self.checkpoints and self.checkpoints.due():
                            save(end=False)
                    if signals and loop.steps:
                        save(end=False)
        finally:
            self._busy = False
        self.notes += [note for note in loop.finish() if note not in self.notes]
        save(end=True)

    def _allowance(self, call: int, recipe: Recipe) -> float | None:
        """The seconds that this call of `minimize` may take, or None for a budget in steps."""
        if self.budget is None:
            return recipe.seconds
        own = self.claims[call]
        return (self.budget - self.seconds) * own / (own + sum(self.shares[call + 1 :]))

    def _step(self, loop: Loop) -> None:
        error = loop.step()
        self.shared_steps += 1
        if error is not None or time.perf_counter() - self._told > _BEAT:
            point = self._point(loop.loss.item(), error)
            if error is not None:
                self._keep(point | {"own_train": 1} if loop.own_objective else point)
            left = loop.seconds_left if self.budget is None else self.budget - self.seconds
            self._tell(point, self.steps + loop.total - loop.steps, max(0, left))

    def report(self, step: int, train: float, validation: float | None, steps: int | None) -> None:
        if step < self._reported:  # a further loop that counts from the start again
            self._earlier_steps = self.own_steps
        self.own_steps, self._reported = self._earlier_steps + step, step
        point = self._point(train, validation)
        self._keep(point | {f"own_{name}": 1 for name in ("train", "validation") if name in point})
        if self.rehearsal and self.claims:
            return
        if validation is not None or time.perf_counter() - self._told > _BEAT:
            left = max(0, steps - step) * self.seconds / step if steps and step else None
            self._tell(point, steps and self.shared_steps + self._earlier_steps + steps, left)

    def _point(self, train: float, validation: float | None) -> dict[str, float]:
        checked = {} if validation is None else {"validation": validation}
        return {"step": self.steps, "train": train, **checked, "seconds": self.seconds}

    def _keep(self, point: dict[str, float]) -> None:
        if len(self.history) >= MAX_POINTS:  # drop points without a validation error first
            bare = [i for i, old in enumerate(self.history) if "validation" not in old]
            gone = set((bare if len(bare) > MAX_POINTS // 2 else range(MAX_POINTS))[::2])
            self.history[:] = [old for i, old in enumerate(self.history) if i not in gone]
        self.history.append(point)

    def _tell(self, point: dict[str, float], steps: int | None, left: float | None) -> None:
        self._told = time.perf_counter()
        self.tell(**point, steps=steps, seconds_left=left)

    def _state(self) -> dict[str, Any]:
        return {
            "history": self.history,
            "notes": self.notes,
            "steps": self.shared_steps,
            "seconds": (self.seconds, self.cpu_seconds),
            "random": random_states(),
        }

    def _resume(self, call: int, loop: Loop, learner: Learner, id: str) -> dict[str, Any] | None:
        if not (self.checkpoints and self._resumable):
            return None
        state = self.checkpoints.load(
            call, lambda state: state["id"] == id and learner.fits(state["learner"])
        )
        if state is None:
            return None
        if state["loop"] is not None:
            loop.load_state_dict(state["loop"])
            self.note(f"resumed at step {state['steps'] + self.own_steps:,}")
        learner.load_state_dict(state["learner"])
        set_random_states(state["random"])
        for point in (point for point in state["history"] if point["step"] > self.steps):
            figures = {key: value for key, value in point.items() if not key.startswith("own_")}
            self.tell(**figures, replayed=True)
        self.history[:], self.shared_steps = state["history"], state["steps"]
        self.notes[:] = state["notes"]
        wall, cpu = state["seconds"]
        self._wall, self._cpu = time.perf_counter() - wall, time.process_time() - cpu
        return state
