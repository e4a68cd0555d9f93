"""Conformance checks for bounds. Each check's docstring is shown when it fails."""

import copy
from dataclasses import dataclass
from functools import cached_property
from typing import get_args, get_type_hints

import torch

from mnobench.api import Bound, BoundEstimator
from mnobench.errors import NotApplicable
from mnobench.registry import Entry
from mnobench.scoring.bounds import Bounder
from mnobench.storage.records import BoundRecord
from mnobench.testing.bench import DELTA, BriefFit, context
from mnobench.testing.group import ComponentGroup, require
from mnobench.testing.probes import Opaque

_OPAQUE = Entry(kind="architecture", name="opaque", package="local", target=Opaque)
_QUANTISED = Entry(kind="architecture", name="quantised", package="local", target=Opaque)


@dataclass(frozen=True)
class _Case:
    about: str
    fit: BriefFit
    records: list[BoundRecord]
    left_alone: bool

    @property
    def applies(self) -> bool:
        return self.records[0].status == "ok"


class BoundChecks(ComponentGroup[BoundEstimator]):
    def _try(self, entry: Entry, about: str) -> list[_Case]:
        try:
            fit = self.bench.fitted(entry, about, quantise=entry is _QUANTISED)
        except Exception:  # the architecture's own checks report it
            return []
        model = "a model with no structure" if entry is _OPAQUE else f'"{entry.name}"'
        return [self._estimate(fit, f"for {model} on {about}")]

    def _estimate(self, fit: BriefFit, about: str) -> _Case:
        def state() -> list[torch.Tensor]:
            train = fit.dataset.train
            return [*fit.model.state_dict().values(), train.y, train.inputs.u]

        before = copy.deepcopy(state())
        try:
            with context(about):
                records = Bounder(fit, fit.dataset, DELTA).records(self.part)
            left_alone = all(map(torch.equal, state(), before))
        finally:
            for tensor, original in zip(state(), before, strict=False):  # other checks share it
                if not torch.equal(tensor, original):
                    tensor.copy_(original)
        return _Case(about, fit, records, left_alone)

    @cached_property
    def _cases(self) -> list[_Case]:
        """Try architectures until the bound applies to one, then try that one on every problem."""
        first, *others = self.bench.datasets
        installed = self.bench.registry.entries("architecture")
        own_first = sorted(installed, key=lambda entry: entry.package != self.entry.package)
        cases: list[_Case] = []
        for entry in (_OPAQUE, _QUANTISED, *own_first):
            cases += self._try(entry, first)
            if cases and cases[-1].applies:
                return cases + [case for about in others for case in self._try(entry, about)]
        reason = cases[-1].records[0].reason if cases else "no model could be fitted"
        raise NotApplicable(f"declines every installed architecture ({reason})")

    def finite(self) -> None:
        """Return a `Bound` with finite numbers, as logarithms where they may overflow, or raise
        `NotApplicable` with the assumption that fails."""
        hints = get_type_hints(Bound)
        for case in self._cases:
            with context(case.about):
                require(case.applies or case.records[0].reason, "it declines without a reason")
                for record in case.records if case.applies else ():
                    for name in ("kind", "quantity"):
                        choices, value = get_args(hints[name]), getattr(record, name)
                        require(value in choices, f"its {name} {value!r} is not one of {choices}")
                    require(record.quantity != "risk" or record.loss, "its risk has no `loss`")

    def seeding(self) -> None:
        """Draw random numbers from torch's global generator or from `trial.seed`."""
        case = next(case for case in self._cases if case.applies)
        first, second = (c.records for c in (case, self._estimate(case.fit, case.about)))
        values = [[record.log10_value for record in records] for records in (first, second)]
        require(values[0] == values[1], f"{case.about}, log10 was {values[0]} and then {values[1]}")

    def holds(self) -> None:
        """A certificate must exceed the risk with probability 1 - delta. Correct the formula, or
        give it `kind="diagnostic"`."""
        for case in self._cases:
            for record in case.records:
                log10 = record.log10_value
                if record.kind == "certificate" and record.measured and log10 is not None:
                    value = 10 ** min(log10, 300)
                    require(
                        value >= record.measured - 4 * (record.measured_stderr or 0),
                        f"{case.about}, it certifies {value:.3g} at delta = {DELTA:g}, but the "
                        f"test measures {record.measured:.3g}",
                    )

    def purity(self) -> None:
        """Other bounds read the same model and samples afterwards, so work on a copy."""
        for case in self._cases:
            require(case.left_alone, f"{case.about}, it changed the model or the training data")
