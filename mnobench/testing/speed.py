"""Timings of an architecture for pytest-benchmark."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch

from mnobench.data.dataset import Dataset
from mnobench.errors import NotApplicable
from mnobench.fitting.assembly import Assembly
from mnobench.fitting.candidates import fit_candidate
from mnobench.fitting.loop import Loop
from mnobench.fitting.session import Session
from mnobench.fitting.trainer import Trainer
from mnobench.isolation import isolated
from mnobench.registry import Registry
from mnobench.scoring.predict import predict
from mnobench.suite.configure import configure
from mnobench.suite.lists import entry_name
from mnobench.suite.models import Candidate
from mnobench.suite.validation import Place, field_values
from mnobench.testing.bench import Bench
from mnobench.testing.probes import Probe

# One batch of the default recipe: 64 operators with 4 functions each.
_SIZES = {"n_alpha": 64, "n_u": 4, "n_validation": 16}


def speed_tests(
    *architectures: Any,
    settings: Mapping[str, Any] | None = None,
    dataset: str | Mapping[str, Any] | None = None,
) -> Callable[..., None]:
    """A pytest test that times a training step and inference: `test_speed = speed_tests("mno")`.

    Architectures are names, classes or instances. Both timings use 256 functions and one thread, by
    default on a 1D problem with 64 nodes; `dataset` is a card's name or keys. For an architecture
    that takes no gradient steps, the whole fit is timed in place of a step.
    """
    import pytest

    card: Any = {"family": Probe(nodes=64)} if dataset is None else dataset
    keys = {"name": card, **_SIZES} if isinstance(card, str) else {**_SIZES, **card}
    names = [entry_name({"architecture": architecture}) for architecture in architectures]

    @pytest.mark.parametrize("phase", ["step", "inference"])
    @pytest.mark.parametrize("architecture", architectures, ids=names)
    def test_speed(benchmark: Any, architecture: Any, phase: str) -> None:
        registry = Registry.installed()
        part = configure(registry, "architecture", architecture, settings, Place(""))
        entrant, data = Bench(registry).plan(keys, part.component, steps=1, lr=1e-3)
        try:
            with isolated():
                torch.set_num_threads(1)
                _time(benchmark, entrant.candidates[0], data, phase)
        except NotApplicable as reason:
            pytest.skip(str(reason))

    return test_speed


class _Timed(BaseException):
    """Ends a fit whose steps have been timed."""


class _Endless(Trainer):
    """With so many steps, no benchmark reaches a validation check or a high learning rate."""

    def minimize(self, model: torch.nn.Module, **options: Any) -> None:
        recipe = replace(self.recipe, steps=10**9, seconds=None)
        Trainer.minimize(replace(self, recipe=recipe), model, **options)


@dataclass(kw_only=True, eq=False)
class _Timing(Session):
    benchmark: Any

    def run(self, loop: Loop, *_: Any) -> None:
        loop.start(None)
        loop.step()  # the first step also sets up the optimizer
        self.benchmark.extra_info["step"] = "gradient step"
        self.benchmark(loop.step)
        raise _Timed


def _time(benchmark: Any, candidate: Candidate, dataset: Dataset, phase: str) -> None:
    fit = partial(fit_candidate, candidate, dataset.problem, dataset.train, dataset.validation)
    model, trainer = fit(family=dataset.spec.family.component)
    benchmark.group = phase
    benchmark.extra_info["parameters"] = model.count_parameters()
    if phase == "inference":
        benchmark(predict, model, dataset.train.inputs)
        return
    assembly = Assembly(candidate.architecture, dataset.problem)
    timing = replace(_Endless(**field_values(trainer)), session=_Timing(benchmark=benchmark))
    with suppress(_Timed):
        assembly.fit(assembly.build(dataset.validation), timing)
        benchmark.extra_info["step"] = "whole fit"
        benchmark(fit, family=trainer.family)
