"""The real trainer, advanced one step at a time so that a benchmark can call a step."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from queue import SimpleQueue
from typing import Any

import torch
from torch import nn

from mnobench.api import Model
from mnobench.fitting.assembly import Assembly
from mnobench.fitting.trainer import Trainer
from mnobench.suite.validation import field_values

# With so many steps, no benchmark reaches a validation check or a high learning rate.
_ENDLESS = 10**9


class _Stop(BaseException):
    pass


@dataclass(frozen=True, kw_only=True, eq=False)
class _Paced(Trainer):
    pause: Callable[[], None]

    def minimize(self, model: nn.Module, *, after_step: Any = None, **options: Any) -> None:
        def then_pause() -> None:
            if after_step:
                after_step()
            self.pause()

        endless = replace(self, recipe=replace(self.recipe, steps=_ENDLESS, seconds=None))
        Trainer.minimize(endless, model, after_step=then_pause, **options)


@contextmanager
def stepping(
    assembly: Assembly, model: Model, trainer: Trainer
) -> Iterator[Callable[[], None] | None]:
    """A function that trains `model` for one more step; None if its fit takes no such steps.

    The fit runs in a thread of its own, which waits between steps.
    """
    orders: SimpleQueue[bool] = SimpleQueue()
    reports: SimpleQueue[bool] = SimpleQueue()
    threads = torch.get_num_threads()

    def pause() -> None:
        reports.put(True)
        if not orders.get():
            raise _Stop

    def fit() -> None:
        torch.set_num_threads(threads)
        try:
            assembly.fit(model, _Paced(**field_values(trainer), pause=pause))
        finally:
            reports.put(False)

    def step() -> None:
        orders.put(True)
        if not reports.get():
            running.result()  # raises whatever ended the fit

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(fit)
        try:
            if reports.get():
                step()  # the first step also sets up the optimizer
                yield step
            else:
                running.result()
                yield None
        finally:
            orders.put(False)
