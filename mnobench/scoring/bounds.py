"""The bound stage: runs each estimator, and compares its bounds with measurements on the test."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

from mnobench.api import CLIPPED_REL_L2, Bound, BoundEstimator, Loss, Model
from mnobench.data.dataset import Dataset
from mnobench.errors import MnobenchError, NotApplicable, NumericalError
from mnobench.identity.component import Part
from mnobench.isolation import isolated, stamp
from mnobench.scoring.answers import Answers
from mnobench.scoring.fitted import Fitted
from mnobench.scoring.measuring import Measurer
from mnobench.scoring.trial import BoundView
from mnobench.storage.records import BoundRecord

_TRAIN_VALUES, _TRAIN_OPERATORS = 2**20, 32  # the least that a training loss is measured on


class Bounder:
    """Computes the bounds of one fitted model."""

    def __init__(
        self, fitted: Fitted, dataset: Dataset, delta: float, answers: Answers | None = None
    ) -> None:
        """`answers` may be those of a copy of the model, such as one on a GPU."""
        self._fitted, self._model, self._dataset, self._delta = fitted, fitted.model, dataset, delta
        self._answers = answers or Answers(fitted)
        self._measurer = Measurer(fitted.model, self._answers, dataset)
        self._train_losses: dict[tuple[Model, Loss], float] = {}

    def records(self, part: Part[BoundEstimator]) -> list[BoundRecord]:
        """The records of an estimator's bound and its companions, or one skip with the reason."""
        trial = BoundView(self._fitted, self._dataset, self._delta, self._answers)
        base = BoundRecord(
            name=part.label,
            estimator=None if part.name == part.label else part.name,
            from_plugin=part.foreign,
            source=part.component.source,
        )
        try:
            if self._dataset.folds and not part.component.reads_folds:
                raise NotApplicable(
                    "with `folds` no sample is held out, so the error is an estimate and has no "
                    "certificate. `band` applies"
                )
            with isolated(trial.seed), part.noting_reads():
                bound = part.component.estimate(trial)
            return list(self._flatten(bound, base, trial))
        except NotApplicable as reason:
            return [base.model_copy(update={"status": "skipped", "reason": str(reason)})]

    @contextmanager
    def left_alone(self) -> Iterator[None]:
        """Refuses a bound that modifies the model or the samples, as it would not cover them."""
        before = stamp(*self._model.state_dict().values())
        try:
            yield
        finally:
            altered = self._dataset.drop_altered()
        if altered or stamp(*self._model.state_dict().values()) != before:
            raise MnobenchError("it changed the model or the training data. Work on a copy")

    def _flatten(self, bound: Bound, base: BoundRecord, trial: BoundView) -> Iterator[BoundRecord]:
        if not all(map(math.isfinite, (bound.log10, *bound.terms.values()))):
            raise NumericalError("the bound or one of its terms is not finite; use logarithms")
        assumptions, label = list(bound.assumptions), bound.loss.label if bound.loss else None
        # An estimator that held nothing out has seen no other points than the training ones.
        folded = self._dataset.folds is not None  # then no new samples are left to measure it on
        points = bound.points if trial.holdout_operators or folded else "train"
        if label and points == "train" and self._trains_on_other_points():
            label += "@train"
            assumptions.append("the loss is taken at the training points, not at those of the test")
        if label and bound.over != "all":
            label += f"@{bound.over}"
        if bound.kind in ("certificate", "expectation"):
            assumptions.insert(0, trial.independent_units(ood=bound.over == "ood"))
            if points == "train":  # it rests on the training samples, even if it held some out too
                trial.require_independent_training()
            if (trial.holdout_operators or folded) and self._fitted.head_start:
                assumptions.append(self._fitted.head_start)
        subject = self._model if bound.subject is None else bound.subject
        found = (
            None
            if bound.kind == "calculator" or folded
            else self._measurer.measure(bound, subject, points)
        )
        measurement, train = found or bound.measurement, None
        plain_risk = found is not None and (bound.quantity, bound.over) == ("risk", "all")
        fitted_to_it = self._fitted.knows_training and not self._fitted.beyond_training
        if plain_risk and bound.loss and fitted_to_it:
            train = self._train_loss(trial, subject, bound.loss)
        ranks = plain_risk and (bound.kind, bound.loss) == ("certificate", CLIPPED_REL_L2)
        ceiling = bound.ceiling or (bound.loss.ceiling if bound.loss else None)
        measured = measurement.value if measurement else 0.0
        stderr = measurement.stderr if measurement and math.isfinite(measurement.stderr) else None
        yield BoundRecord(
            **base.model_dump(exclude_unset=True),
            kind=bound.kind,
            quantity=bound.quantity,
            loss=label,
            delta=trial.delta if bound.kind == "certificate" else None,
            log10_value=bound.log10,
            measured=measurement.value if measurement else None,
            measured_stderr=stderr,
            measured_least=found.least if found else None,
            measured_train=train,
            log10_tightness=bound.log10 - math.log10(measured) if measured > 0 else None,
            ceiling=ceiling if ceiling and math.isfinite(ceiling) else None,
            vacuous=bound.log10 >= math.log10(ceiling) - 1e-9 if ceiling else None,
            own_model=subject is self._model,
            holdout_operators=trial.holdout_operators,
            terms={**bound.terms, **(found.terms if found else {})},
            dominant=bound.dominant,
            assumptions=list(dict.fromkeys(assumptions)),
            share=bound.share,
            band=bound.band.model_dump(mode="json") if bound.band else None,
            losses=trial.listed_losses() if ranks else None,
        )
        for key, companion in bound.companions.items():
            named = base.model_copy(update={"name": f"{base.name}:{key}"})
            yield from self._flatten(companion, named, trial)

    def _trains_on_other_points(self) -> bool:
        train, space = self._dataset.split("train").request, self._dataset.spec.problem.v
        every_node = train.n_x is None or (space.points is not None and train.n_x == space.size)
        return bool(space.axes) and not (train.points == "shared" and every_node)

    def _train_loss(self, trial: BoundView, model: Model, loss: Loss) -> float:
        """On large data it is taken on evenly spaced operators, at about the cost of the test."""
        if (model, loss) not in self._train_losses:
            train, test = trial.clean_train, self._dataset.split("test").request
            enough = max(test.n_alpha * (test.n_u or 1), _TRAIN_VALUES // train.y[0, 0].numel())
            stride = max(1, min(train.ids.numel() // enough, len(train) // _TRAIN_OPERATORS))
            losses = trial.losses(model, train[::stride], loss)
            self._train_losses[model, loss] = losses.mean().item()
        return self._train_losses[model, loss]
