"""Conformance checks for metrics. Each check's docstring is shown when it fails."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import torch
from torch import Tensor

from mnobench.api import Metric, Space
from mnobench.errors import NotApplicable
from mnobench.testing.bench import context
from mnobench.testing.group import ComponentGroup, require, require_close
from mnobench.testing.probes import Opaque


class MetricChecks(ComponentGroup[Metric]):
    names = ("declaration", "shapes", "batching", "ordering")

    @cached_property
    def _cases(self) -> dict[str, tuple[Tensor, Tensor, Space]]:
        """A prediction, its target and their space, for each problem that the metric accepts."""
        cases, reason = {}, ""
        for about, card in self.bench.datasets.items():
            _, dataset = self.bench.plan(card, Opaque())
            samples = dataset.train[:7]
            y, x = samples.y.double(), samples.inputs.x.double()
            space = dataset.problem.v.at(x[0, 0] if samples.inputs.shared else None)
            areas = torch.linspace(1, 2, y.shape[2])[None, None, :, None]
            space = replace(space, areas=True, weights=areas)
            prediction = y + y.std() * torch.randn_like(y)
            try:
                with context(f"on {about}"):
                    self._scores(prediction, y, space)
                cases[f"on {about}"] = (prediction, y, space)
            except NotApplicable as refusal:
                reason = str(refusal)
        if not cases:
            raise NotApplicable(f"declines every problem ({reason}); name one with --dataset")
        return cases

    def _scores(self, prediction: Tensor, y: Tensor, space: Space) -> dict[str, float]:
        metric = self.part.component
        result = metric.reduce(metric.per_function(prediction, y, space))
        named = result if isinstance(result, Mapping) else {"score": result}
        return {name: float(value) for name, value in named.items()}

    def shapes(self) -> None:
        """`per_function` must return [A, U, ...] and `reduce` finite numbers. Raise
        `NotApplicable` for a space that it does not support."""
        for about, (prediction, y, space) in self._cases.items():
            shape = list(self.part.component.per_function(prediction, y, space).shape)
            require(shape[:2] == list(y.shape[:2]), f"{about}, y {list(y.shape)} gave {shape}")
            for guess in (prediction, y):
                scores = self._scores(guess, y, space)
                require(all(map(math.isfinite, scores.values())), f"{about}, it gave {scores}")

    def batching(self) -> None:
        """`per_function` sees a few functions at a time. Compute statistics over all functions in
        `reduce`."""
        per_function = self.part.component.per_function
        for about, (prediction, y, space) in self._cases.items():
            whole = per_function(prediction, y, space)
            alone = per_function(prediction[-1:], y[-1:], space)
            require_close(alone, whole[-1:], f"{about}, values change with the batch", 1e-9)

    def ordering(self) -> None:
        """Leaderboards and `compare` treat lower as better, so the metric must measure an error."""
        for about, (prediction, y, space) in self._cases.items():
            perfect, noisy = self._scores(y, y, space), self._scores(prediction, y, space)
            for name, value in perfect.items():
                require(
                    value <= noisy[name],
                    f"{about}, the truth gets the {name} {value:.3g} and noise {noisy[name]:.3g}",
                )
