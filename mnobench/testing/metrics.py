"""Conformance checks for metrics and losses. Each check's docstring is shown when it fails."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from mnobench.api import Family
from mnobench.api.metric import ScoredSamples
from mnobench.errors import NotApplicable
from mnobench.fitting.losses import BatchLoss
from mnobench.identity.component import Part
from mnobench.testing.bench import context
from mnobench.testing.group import ComponentGroup, require, require_close
from mnobench.testing.pretend import DEVICE
from mnobench.testing.probes import Opaque


@dataclass(frozen=True)
class _Case:
    """A metric or a loss, with some samples and a noisy prediction of their targets."""

    about: str
    part: Part[Any]
    batch: ScoredSamples
    family: Family
    noisy: Tensor

    def values(self, prediction: Tensor, batch: ScoredSamples, device: str = "cpu") -> Tensor:
        if self.part.kind == "metric":
            return self.part.component.per_batch(prediction, batch, self.family)
        trainer: Any = {"family": self.family, "restate": lambda *pair: pair, "device": device}
        loss = BatchLoss(self.part, self.batch.to(device), self.batch.space, **trainer)
        return loss(prediction.to(device), batch.to(device))

    def scores(self, prediction: Tensor) -> dict[str, float]:
        values = self.values(prediction, self.batch)
        result = self.part.component.reduce(values) if self.part.kind == "metric" else values.mean()
        named = result if isinstance(result, Mapping) else {"score": result}
        return {name: float(value) for name, value in named.items()}


class MetricChecks(ComponentGroup[Any]):
    rounding = 1e-9

    @cached_property
    def _cases(self) -> list[_Case]:
        """One for each problem that the component accepts."""
        cases, reason = [], ""
        for about, card in self.bench.datasets.items():
            _, dataset = self.bench.plan(card, Opaque())
            samples = dataset.train[:7]
            y, x = samples.y.double(), samples.inputs.x.double()
            space = dataset.problem.v.at(x[0, 0] if samples.inputs.shared else None)
            areas = torch.linspace(1, 2, y.shape[2])[:, None].expand(*y.shape[:3], 1)
            batch = ScoredSamples(
                **vars(replace(samples, y=y, weights=areas)), space=replace(space, areas=True)
            )
            noisy = y + y.std() * torch.randn_like(y)
            case = _Case(f"on {about}", self.part, batch, dataset.spec.family.component, noisy)
            try:
                with context(case.about):
                    case.scores(noisy)
                cases.append(case)
            except NotApplicable as refusal:
                reason = str(refusal)
        if not cases:
            raise NotApplicable(f"declines every problem ({reason}); name one with --dataset")
        return cases

    def shapes(self) -> None:
        """It must return finite values: [A, U] for a loss, and [A, U, ...] for a metric. Raise
        `NotApplicable` for a space or a family that it does not support."""
        for case in self._cases:
            y, shape = case.batch.y, list(case.values(case.noisy, case.batch).shape)
            require(shape[:2] == list(y.shape[:2]), f"{case.about}, y {list(y.shape)} gave {shape}")
            for scores in map(case.scores, (case.noisy, y)):
                require(all(map(math.isfinite, scores.values())), f"{case.about}, it gave {scores}")

    def batching(self) -> None:
        """It sees a few functions at a time. Compute statistics over all of them in a metric's
        `reduce`, or in a loss's `prepared`."""
        for case in self._cases:
            whole = case.values(case.noisy, case.batch)[-1:]
            alone = case.values(case.noisy[-1:], case.batch[-1:])
            what = f"{case.about}, values change with the batch"
            require_close(alone, whole, what, self.rounding)

    def ordering(self) -> None:
        """Training, leaderboards and `compare` treat lower as better, so measure an error."""
        for case in self._cases:
            noisy = case.scores(case.noisy)
            for name, value in case.scores(case.batch.y).items():
                fault = f"the truth gets the {name} {value:.3g} and noise {noisy[name]:.3g}"
                require(value <= noisy[name], f"{case.about}, {fault}")


class LossChecks(MetricChecks):
    rounding = 2e-4  # float32 sums, taken in another order

    def gradient(self) -> None:
        """Compute the loss from the prediction with torch. `detach`, NumPy and rounding lose the
        gradient, and a `where` passes on NaN from the branch that it does not take."""
        for case in self._cases:
            prediction = case.noisy.clone().requires_grad_()
            loss = case.values(prediction, case.batch).mean()
            (slope,) = torch.autograd.grad(loss, prediction)
            require(0 < slope.norm() < math.inf, f"{case.about}, its gradient is 0 or not finite")

    def points(self) -> None:
        """A step may get a random subset of the query points. Read their places from `inputs.x`,
        or set `needs_whole_grid = True`."""
        for case in [] if self.part.component.needs_whole_grid else self._cases:
            batch, order = case.batch, torch.randperm(case.noisy.shape[2])
            assert batch.weights is not None
            x, y, weights = (t[:, :, order] for t in (batch.inputs.x, batch.y, batch.weights))
            shuffled = replace(batch, inputs=replace(batch.inputs, x=x), y=y, weights=weights)
            got, what = case.values(case.noisy[:, :, order], shuffled), "the order of the points"
            expected = case.values(case.noisy, batch)
            require_close(got, expected, f"{case.about}, values change with {what}", self.rounding)

    def device(self) -> None:
        """It must work on a GPU, which this check simulates. Make new tensors with the `device` of
        the prediction."""
        for case in self._cases:
            self.bench.on_device(case.values, case.noisy, case.batch, DEVICE)
