"""The `Trial` that bound estimators are given, with the checks of their assumptions."""

import math
from collections.abc import Iterator
from copy import copy, deepcopy
from dataclasses import fields, replace
from functools import cached_property
from inspect import isabstract
from typing import Any, TypeVar

import torch
from torch import Tensor

from mnobench.api import (
    CLIPPED_REL_L2,
    Activation,
    Factor,
    Features,
    Kernel,
    KernelLayer,
    Layers,
    Loss,
    Model,
    Problem,
    Samples,
    Structure,
    Trial,
    Window,
)
from mnobench.api.structures.quantised import Quantised
from mnobench.data.dataset import Dataset
from mnobench.data.folds import Folds
from mnobench.data.sample_checks import count_shared
from mnobench.data.split import SplitData
from mnobench.errors import MnobenchError, NotApplicable, NumericalError
from mnobench.identity.digests import digest
from mnobench.scoring.answers import Answers
from mnobench.scoring.consistency import BATCH_DEPENDENT
from mnobench.scoring.fitted import UNKNOWN_TRAINING, Fitted
from mnobench.storage.records import MOST_LOSSES, Losses

S = TypeVar("S", bound=Structure)

_PARTS = (Activation, Factor, Kernel, KernelLayer, Layers, Window)

_MIN_CALIBRATION = 16  # validation operators; fewer give poor scales


def scales_are_independent(problem: Problem, train: Samples, validation: Samples) -> bool:
    """Whether there are enough separate validation operators to calibrate `Features` on."""
    enough = len(validation) >= _MIN_CALIBRATION
    return problem.iid_operators and enough and not count_shared(validation, train)


def within_range(losses: Tensor, loss: Loss) -> Tensor:
    """Refuses losses outside [0, ceiling], because every bound relies on that range."""
    if not ((losses >= 0) & (losses <= loss.ceiling * (1 + 1e-5))).all():
        raise NumericalError(f"the loss {loss.name} left its range [0, {loss.ceiling:g}]")
    return losses.clamp(max=loss.ceiling)


class BoundView(Trial):
    """The `Trial` for one estimator. It records how many held-out operators the estimator used."""

    _first_ids: list[int]
    _losses: list[Tensor]

    def __init__(
        self, fitted: Fitted, dataset: Dataset, delta: float, answers: Answers | None = None
    ) -> None:
        self.model, self.problem = fitted.model, deepcopy(dataset.problem)
        self.noise, self.delta, self.seed = dataset.spec.card.noise_proxy, delta, dataset.seed
        self.holdout_operators = 0
        self._fitted, self._dataset, self._answers = fitted, dataset, answers or Answers(fitted)
        self._first_ids, self._losses, self._listed = [], [], 0

    @property
    def train(self) -> Samples:
        self._require_known_training()
        return self._dataset.train

    @cached_property
    def clean_train(self) -> Samples:
        self._require_known_training()
        return self._dataset.split("train").clean().read() if self.noise else self.train

    def _require_known_training(self) -> None:
        if not self._fitted.knows_training:
            raise NotApplicable(UNKNOWN_TRAINING)
        if reason := self._fitted.beyond_training:
            raise NotApplicable(reason)

    def independent_units(self, *, ood: bool = False) -> str:
        problem = self.problem
        if not problem.iid_operators:
            raise NotApplicable(problem.scope or f"needs independently drawn {problem.unit}s")
        if not ood and (shift := self._dataset.spec.family.component.test_shift()):
            raise NotApplicable(shift)
        if self._fitted.batch_dependent:
            raise NotApplicable(BATCH_DEPENDENT)
        if ood:
            solved = "; it covers only those on which the solver succeeds"
            scope = f"the {problem.unit}s of ood are independent draws from one distribution"
            return scope + solved * (self._dataset.failed_samples is not None)
        scope = problem.scope or f"{problem.unit}s are independent draws from one distribution"
        if self._dataset.failed_samples is not None:
            scope += "; it covers only inputs on which the solver succeeds"
        if self._dataset.split("holdout").kept is None:
            return scope
        return f"{scope}; only those that the model had not seen are held out, and stand for all"

    def out_of_fold(self) -> Iterator[tuple[Tensor, Samples, Tensor]] | None:
        return self._out_of_fold(self._dataset.folds) if self._dataset.folds else None

    def _out_of_fold(self, folds: Folds) -> Iterator[tuple[Tensor, Samples, Tensor]]:
        order = torch.randperm(len(folds.draws))  # any row of a draw may stand for it
        chosen = torch.tensor(
            [*dict(zip(folds.draws[order].tolist(), order.tolist(), strict=True)).values()]
        )
        start = 0
        for prediction, piece in self._answers.on(self._dataset.split("test")):
            rows = torch.arange(start, start := start + len(piece))
            if len(own := torch.isin(rows, chosen).nonzero()[:, 0]):
                yield prediction[own], piece[own], folds.of_rows[rows[own]]

    def require_independent_training(self) -> None:
        """Declines unless the training samples are known, and are independent draws."""
        self._require_known_training()
        if self._dataset.fails_jointly("train"):
            raise NotApplicable(
                "with `missing: drop` it needs `n_u: 1`: an operator fails with any of its "
                "functions, so those that train are unlike new ones. `holdout` applies"
            )
        if not self._fitted.iid_training:
            raise NotApplicable(
                "needs independent training samples, and here only the held-out ones are. "
                "`holdout` applies"
            )

    def structure(self, kind: type[S], model: Model | None = None) -> S:
        self._require_known_training()
        model = self.model if model is None else model
        ours = kind is Quantised and model is self.model
        offered = [self._fitted.quantised()] if ours else model.structures()
        structure = next((s for s in offered if isinstance(s, kind)), None)
        if structure is None:
            raise NotApplicable(f"needs a model that offers a {kind.__name__} structure")
        seen = structure
        if type(structure) is not kind and not isabstract(kind):
            # An estimator reads the fields of its own kind, so those alone must describe the model.
            seen = kind(**{f.name: getattr(structure, f.name) for f in fields(kind)})
        # A model could differ from its structure on the training samples alone, so check those too.
        for samples in (self._dataset.validation, self.train):
            check_structure(seen, model, samples)
        for module in model.modules():
            # `Quantised` codes any scales that depend on the training data, so it needs no check.
            if isinstance(module, Features) and not ours:
                self._check_scales(module)
        return replace(structure, cost=structure.cost + self._fitted.search_cost)

    def _check_scales(self, features: Features) -> None:
        """Declines if the scales depend on the training data, since they are part of the model."""
        need = "needs scales that do not depend on the training data"
        validation = self._dataset.validation
        if not scales_are_independent(self.problem, self.train, validation):
            self.independent_units()
            raise NotApplicable(
                f"{need}, which takes 16 or more separate validation {self.problem.unit}s"
            )
        fresh = deepcopy(features)
        fresh.calibrate(validation)
        pairs = zip(features.buffers(), fresh.buffers(), strict=True)
        trained = any(parameter.requires_grad for parameter in features.parameters())
        if trained or not all(torch.allclose(*pair, atol=0) for pair in pairs):
            raise NotApplicable(f"{need}, but fitting changed the model's features")

    def losses(self, model: Model, samples: Samples, loss: Loss) -> Tensor:
        ours = self._answers.fitted
        fitted = ours if model is self.model else Fitted(model, self._dataset.problem)
        return within_range(fitted.losses(samples, loss), loss)

    def holdout(self, n_alpha: int | None = None) -> Samples:
        samples = self._held_out(n_alpha, start=0, ood=False).read()
        self.holdout_operators = max(self.holdout_operators, len(samples))
        return samples

    def held_out(
        self, n_alpha: int | None = None, *, start: int = 0, ood: bool = False
    ) -> Iterator[tuple[Tensor, Samples]]:
        tested = self._dataset.split("ood").ids if ood else torch.zeros(0, dtype=torch.int64)
        asked_by_card = not (ood or start)
        try:
            for prediction, piece in self._predicted(self._held_out(n_alpha, start=start, ood=ood)):
                if torch.isin(piece.ids, tested).any():
                    raise NotApplicable("needs ood operators that are not in the ood test")
                if not ood and start == self._listed < MOST_LOSSES:
                    self._first_ids += piece.ids[: 16 - len(self._first_ids), 0].tolist()
                    self._losses.append(CLIPPED_REL_L2(prediction, piece.y).mean(1))
                    self._listed += len(piece)
                start += len(piece)
                self.holdout_operators = max(self.holdout_operators, start)
                yield prediction, piece
        except NumericalError as error:
            if asked_by_card:
                raise
            raise NotApplicable(f"a further operator cannot be solved: {error}") from None

    def _held_out(self, n_alpha: int | None, *, start: int, ood: bool) -> SplitData:
        dataset, unit = self._dataset, self.problem.unit
        if ood and not len(dataset.split("ood")):
            where = "a range `ood` for alpha" if dataset.spec.generated else "`ood_path`"
            raise NotApplicable(f"needs samples of a shifted distribution, from {where}")
        self.independent_units(ood=ood)
        if not len(split := dataset.held_out(n_alpha, start=start, ood=ood)):
            if start:
                raise NotApplicable(f"the family has no more {unit}s to hold out")
            if split.request.n_alpha:
                raise NotApplicable(f"needs held-out {unit}s, and the model has seen them all")
            some = f"independent ood {unit}s outside the ood test" if ood else f"held-out {unit}s"
            raise NotApplicable(f"needs {some}, and none are set aside")
        if reason := self._fitted.lacks("holdout") or dataset.spec.unlike_test(split.request.split):
            raise NotApplicable(reason)
        return split

    def listed_losses(self) -> Losses | None:
        """The capped error on each operator that `held_out` has yielded, for the proven ranks."""
        if not self._losses:
            return None
        kept = self._dataset.split("holdout").kept
        operators = digest(self._first_ids, *([] if kept is None else [kept]))
        return Losses.of(torch.cat(self._losses)[:MOST_LOSSES].numpy(), operators)

    def validated(self) -> Iterator[tuple[Tensor, Samples]]:
        dataset = self._dataset
        if reason := self._fitted.lacks("validation") or dataset.spec.unlike_test("validation"):
            raise NotApplicable(reason)
        if self._fitted.knows_training and count_shared(dataset.validation, dataset.train):
            raise NotApplicable("needs validation samples apart from the training ones")
        split = dataset.split("validation").clean().at_points_of(dataset.split("holdout"))
        if len(held := dataset.split("holdout")) and not dataset.spec.generated:
            ours, theirs = (each.first(2).inputs for each in (split, held))
            if theirs.shared and len(theirs) > 1 and not torch.equal(ours.x, theirs.x):
                raise NotApplicable("needs validation targets at the points of the held-out ones")
        return self._predicted(split)

    def _predicted(self, split: SplitData) -> Iterator[tuple[Tensor, Samples]]:
        for prediction, piece in self._answers.on(split):
            yield self._fitted.uncontained(prediction, piece), piece

    def with_noise(self, samples: Samples) -> Samples:
        return self._dataset.with_noise(samples)

    def refit(self, samples: Samples) -> Model:
        self.require_independent_training()
        return self._fitted.refit(samples)


def _as_read(part: Any) -> Any:
    """A copy of a part of a structure as its base class, so that overridden methods are ignored."""
    if type(part) in (tuple, list):
        return type(part)(map(_as_read, part))
    if isinstance(part, Features):
        part = copy(part)
        part.__class__ = Features
    kind: Any = next((kind for kind in _PARTS if isinstance(part, kind)), None)
    return kind(**_fields_as_read(part, kind)) if kind else part


def _fields_as_read(part: Any, kind: Any) -> dict[str, Any]:
    return {f.name: _as_read(getattr(part, f.name)) for f in fields(kind) if f.init}


def check_structure(structure: Structure, model: Model, samples: Samples) -> None:
    """Refuses a structure whose output differs from that of the model's `forward`."""
    structure = replace(structure, **_fields_as_read(structure, type(structure)))
    inputs = samples.inputs[:16].functions(slice(2))
    inputs = replace(inputs, x=inputs.x[:, :, :: math.ceil(inputs.x.shape[2] / 128)])
    # Inflated inputs reach the clipping, which ordinary ones seldom do.
    for probe in (inputs, replace(inputs, u=inputs.u * 16)):
        with torch.no_grad():
            expected, got = model.eval()(probe), structure.evaluate(probe)
        tolerance = 1e-3 * expected.double().std(correction=0) + 1e-6 * expected.abs().max()
        if got.shape != expected.shape or not (got - expected).abs().max() <= tolerance:
            raise MnobenchError(
                f"the model's {type(structure).__name__} structure disagrees with its forward "
                "pass. The structure's fields must describe the whole model, including features, "
                "scaling and clipping. Methods that a subclass overrides are ignored."
            )
