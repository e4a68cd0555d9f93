"""Conformance checks for metrics. Each check's docstring is shown when it fails."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import torch
from torch import Tensor

from mnobench.api import Family, Metric
from mnobench.api.metric import ScoredSamples
from mnobench.errors import NotApplicable
from mnobench.testing.bench import context
from mnobench.testing.group import ComponentGroup, require, require_close
from mnobench.testing.probes import Opaque


class MetricChecks(ComponentGroup[Metric]):
    names = ("declaration", "shapes", "batching", "ordering")

    @cached_property
    def _cases(self) -> dict[str, tuple[Tensor, ScoredSamples, Family]]:
        """A prediction, its samples and their family, for each problem that the metric accepts."""
        cases, reason = {}, ""
        for about, card in self.bench.datasets.items():
            _, dataset = self.bench.plan(card, Opaque())
            samples = dataset.train[:7]
            y, x = samples.y.double(), samples.inputs.x.double()
            space = dataset.problem.v.at(x[0, 0] if samples.inputs.shared else None)
            areas = torch.linspace(1, 2, y.shape[2])[:, None].expand(*y.shape[:3], 1)
            batch = ScoredSamples(
                **vars(replace(samples, y=y, weights=areas)), space=replace(space, areas=True)
            )
            family = dataset.spec.family.component
            case = y + y.std() * torch.randn_like(y), batch, family
            try:
                with context(f"on {about}"):
                    self._scores(*case)
                cases[f"on {about}"] = case
            except NotApplicable as refusal:
                reason = str(refusal)
        if not cases:
            raise NotApplicable(f"declines every problem ({reason}); name one with --dataset")
        return cases

    def _scores(self, prediction: Tensor, batch: ScoredSamples, family: Family) -> dict[str, float]:
        metric = self.part.component
        result = metric.reduce(metric.per_batch(prediction, batch, family))
        named = result if isinstance(result, Mapping) else {"score": result}
        return {name: float(value) for name, value in named.items()}

    def shapes(self) -> None:
        """`per_function` or `per_batch` must return [A, U, ...], and `reduce` finite numbers.
        Raise `NotApplicable` for a space that it does not support."""
        for about, (prediction, batch, family) in self._cases.items():
            y = batch.y
            shape = list(self.part.component.per_batch(prediction, batch, family).shape)
            require(shape[:2] == list(y.shape[:2]), f"{about}, y {list(y.shape)} gave {shape}")
            for guess in (prediction, y):
                scores = self._scores(guess, batch, family)
                require(all(map(math.isfinite, scores.values())), f"{about}, it gave {scores}")

    def batching(self) -> None:
        """A metric sees a few functions at a time. Compute statistics over all in `reduce`."""
        per_batch = self.part.component.per_batch
        for about, (prediction, batch, family) in self._cases.items():
            whole = per_batch(prediction, batch, family)
            alone = per_batch(prediction[-1:], batch[-1:], family)
            require_close(alone, whole[-1:], f"{about}, values change with the batch", 1e-9)

    def ordering(self) -> None:
        """Leaderboards and `compare` treat lower as better, so the metric must measure an error."""
        for about, (prediction, batch, family) in self._cases.items():
            perfect, noisy = (
                self._scores(batch.y, batch, family),
                self._scores(prediction, batch, family),
            )
            for name, value in perfect.items():
                require(
                    value <= noisy[name],
                    f"{about}, the truth gets the {name} {value:.3g} and noise {noisy[name]:.3g}",
                )
