"""The bound stage: run an estimator, and set each of its bounds against a measurement."""

import math
from collections.abc import Iterator
from dataclasses import replace

import torch

from mnobench.api import Bound, BoundEstimator, Loss, Measurement, Model
from mnobench.errors import NotApplicable, NumericalError
from mnobench.results.records import BoundRecord
from mnobench.runner.scoring import standard_error
from mnobench.runner.source import Source
from mnobench.runner.trial import CellTrial
from mnobench.suite.models import Candidate
from mnobench.suite.parts import Part


class Bounder:
    """Computes the bounds of one fitted model."""

    def __init__(self, model: Model, candidate: Candidate, source: Source) -> None:
        self._model, self._candidate, self._source = model, candidate, source
        self._risks: dict[tuple[Model, Loss, str], Measurement] = {}
        self._train_losses: dict[tuple[Model, Loss], float] = {}

    def records(self, part: Part[BoundEstimator]) -> list[BoundRecord]:
        trial = CellTrial(self._model, self._candidate, self._source)
        base = BoundRecord(name=part.label, source=part.component.source)
        try:
            with torch.random.fork_rng(devices=[]):
                torch.manual_seed(trial.seed)
                bound = part.component.estimate(trial)
            return list(self._flatten(bound, base, trial))
        except NotApplicable as reason:
            return [base.model_copy(update={"status": "skipped", "reason": str(reason)})]

    def _flatten(self, bound: Bound, base: BoundRecord, trial: CellTrial) -> Iterator[BoundRecord]:
        if not all(map(math.isfinite, (bound.log10, *bound.terms.values()))):
            raise NumericalError("the bound or one of its terms is not finite; use logarithms")
        assumptions, label = list(bound.assumptions), bound.loss.label if bound.loss else None
        # An estimator that held nothing out has seen no other points than the training ones.
        points = bound.points if trial.holdout_operators else "train"
        if label and points == "train" and self._trains_on_other_points():
            label += "@train"
            assumptions.append("the loss is taken at the training points, not at those of the test")
        if bound.kind in ("certificate", "expectation"):
            assumptions.insert(0, trial.independent_units())
        measurement, train = bound.measurement, None
        if bound.quantity == "risk" and bound.loss is not None and bound.kind != "calculator":
            subject = self._model if bound.subject is None else bound.subject
            measurement = self._risk(trial, subject, bound.loss, points)
            train = self._train_loss(trial, subject, bound.loss)
        ceiling = bound.ceiling or (bound.loss.ceiling if bound.loss else None)
        measured = measurement.value if measurement else 0.0
        yield BoundRecord(
            name=base.name,
            source=base.source,
            kind=bound.kind,
            quantity=bound.quantity,
            loss=label,
            delta=trial.delta if bound.kind == "certificate" else None,
            log10_value=bound.log10,
            measured=measurement.value if measurement else None,
            measured_stderr=measurement.stderr if measurement else None,
            measured_train=train,
            log10_tightness=bound.log10 - math.log10(measured) if measured > 0 else None,
            ceiling=ceiling if ceiling and math.isfinite(ceiling) else None,
            vacuous=bound.log10 >= math.log10(ceiling) - 1e-9 if ceiling else None,
            own_model=bound.subject is None or bound.subject is self._model,
            holdout_operators=trial.holdout_operators,
            terms=dict(bound.terms),
            dominant=bound.dominant,
            assumptions=list(dict.fromkeys(assumptions)),
        )
        for key, companion in bound.companions.items():
            named = base.model_copy(update={"name": f"{base.name}:{key}"})
            yield from self._flatten(companion, named, trial)

    def _trains_on_other_points(self) -> bool:
        train, space = self._source.request("train"), self._source.dataset.problem.v
        every_node = train.n_x is None or (space.points is not None and train.n_x == space.size)
        return bool(space.axes) and not (train.points == "shared" and every_node)

    def _train_loss(self, trial: CellTrial, model: Model, loss: Loss) -> float:
        if (model, loss) not in self._train_losses:
            losses = trial.losses(model, trial.clean_train, loss)
            self._train_losses[model, loss] = losses.mean().item()
        return self._train_losses[model, loss]

    def _risk(self, trial: CellTrial, model: Model, loss: Loss, points: str) -> Measurement:
        """The same loss of the same predictor, on the test operators."""
        if (model, loss, points) not in self._risks:
            request = self._source.request("test")
            if points == "train":
                train = self._source.request("train")
                request = replace(request, n_x=train.n_x, points=train.points)
            blocks = self._source.blocks(request)
            losses = torch.cat([trial.losses(model, block, loss) for block in blocks])
            risk = Measurement(value=losses.mean().item(), stderr=standard_error(losses))
            self._risks[model, loss, points] = risk
        return self._risks[model, loss, points]
