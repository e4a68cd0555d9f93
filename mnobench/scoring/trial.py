"""What bound estimators get, and the checks that keep their claims honest."""

import math
from copy import copy, deepcopy
from dataclasses import fields, replace
from functools import cached_property
from inspect import isabstract
from typing import Any, TypeVar

import torch
from torch import Tensor

from mnobench.api import (
    Activation,
    Factor,
    Features,
    Kernel,
    KernelLayer,
    Layers,
    Loss,
    Model,
    Samples,
    Structure,
    Trial,
    Window,
)
from mnobench.data.dataset import Source, count_shared
from mnobench.errors import MnobenchError, NotApplicable, NumericalError
from mnobench.fitting.scratch import inherited_weights
from mnobench.fitting.search import fit_candidate, scales_are_independent
from mnobench.scoring.predict import copied, operator_losses
from mnobench.scoring.witness import BATCH_DEPENDENT, depends_on_batch
from mnobench.suite.models import Candidate

S = TypeVar("S", bound=Structure)

_PARTS = (Activation, Factor, Kernel, KernelLayer, Layers, Window)
_DECLARE = "If nothing in it has seen these data, set `from_scratch = True` in its class"


class BoundView(Trial):
    def __init__(self, model: Model, candidate: Candidate, source: Source) -> None:
        cell = source.job.cell
        self.model, self.problem = model, deepcopy(source.problem)
        self.noise, self.delta, self.seed = cell.dataset.card.noise_proxy, cell.delta, cell.seed
        self.holdout_operators = 0
        self._candidate, self._source = candidate, source

    @property
    def train(self) -> Samples:
        return self._source.train

    @cached_property
    def clean_train(self) -> Samples:
        return self._source.load(self._source.request("train")) if self.noise else self.train

    def independent_units(self) -> str:
        problem = self.problem
        if not problem.iid_operators:
            raise NotApplicable(problem.scope or f"needs independently drawn {problem.unit}s")
        if shift := self._source.dataset.family.component.test_shift():
            raise NotApplicable(shift)
        if self._batch_dependent:
            raise NotApplicable(BATCH_DEPENDENT)
        return problem.scope or f"{problem.unit}s are independent draws from one distribution"

    @cached_property
    def _batch_dependent(self) -> bool:
        foreign = self._source.job.cell.model.part.foreign
        return foreign and depends_on_batch(self.model, self._source.validation)

    def require_independent_training(self) -> None:
        if not self.problem.iid_training:
            raise NotApplicable(
                "needs independent training samples, and here only the held-out ones are. "
                "`holdout` applies"
            )

    @cached_property
    def head_start(self) -> str | None:
        """Why the model may know more than the samples that it was fitted to."""
        source, part = self._source, self._source.job.cell.model.part
        if (declared := self._candidate.architecture.from_scratch) is not None:
            return None if declared else f'"{part.label}" declares that it does not'
        files = [*source.job.reach(part).named, *source.watch.unnamed(part)]
        return f'"{part.label}" may load {files[0].name}. {_DECLARE}' if files else None

    def _require_fresh_start(self, samples: Samples) -> None:
        reason, part = self.head_start, self._source.job.cell.model.part
        if not reason and part.foreign and self._candidate.architecture.from_scratch is None:
            try:
                name = inherited_weights(self._candidate, self.problem, samples)
                reason = name and f"its {name} is the same whatever the seed and data. {_DECLARE}"
            except Exception as error:
                reason = f"a trial fit to check that failed ({error}). {_DECLARE}"
        if reason:
            raise NotApplicable(f"needs a model that starts from scratch, but {reason}")

    def structure(self, kind: type[S], model: Model | None = None) -> S:
        model = self.model if model is None else model
        structure = next((s for s in model.structures() if isinstance(s, kind)), None)
        if structure is None:
            raise NotApplicable(f"needs a model that offers a {kind.__name__} structure")
        seen = structure
        if type(structure) is not kind and not isabstract(kind):
            # An estimator reads the fields of its own kind, so those alone must describe the model.
            seen = kind(**{f.name: getattr(structure, f.name) for f in fields(kind)})
        # A model may depart from its structure just where the training loss is taken.
        for samples in (self._source.validation, self.train):
            check_structure(seen, model, samples)
        for module in model.modules():
            if isinstance(module, Features):
                self._check_scales(module)
        search = math.log(len(self._source.job.cell.model.candidates))
        return replace(structure, cost=structure.cost + search)

    def _check_scales(self, features: Features) -> None:
        """Scales are part of the hypothesis, so the training data must have no say in them."""
        need = "needs scales that do not depend on the training data"
        validation = self._source.validation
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
        losses = operator_losses(model, samples, loss)
        if not ((losses >= 0) & (losses <= loss.ceiling * (1 + 1e-5))).all():
            raise NumericalError(f"the loss {loss.name} left its range [0, {loss.ceiling:g}]")
        return losses.clamp(max=loss.ceiling)

    def holdout(self, n_alpha: int | None = None) -> Samples:
        self.independent_units()
        request = self._source.request("holdout", n_alpha)
        if request.n_alpha == 0:
            raise NotApplicable(f"needs held-out {self.problem.unit}s, and none are set aside")
        samples = self._source.load(request)
        if shared := sum(count_shared(s, samples) for s in (self.train, self._source.validation)):
            raise NotApplicable(f"{shared:,} held-out samples are also in the training data")
        self.holdout_operators = max(self.holdout_operators, len(samples))
        return samples

    def refit(self, samples: Samples) -> Model:
        if len(self._source.job.cell.model.candidates) > 1:
            raise NotApplicable("the settings were chosen with all the training data (trials > 1)")
        self.require_independent_training()
        source = self._source
        left_out = self.train.ids[~torch.isin(self.train.ids, samples.ids)]
        if torch.isin(source.validation.ids, left_out).any():
            raise NotApplicable(
                f"needs validation {self.problem.unit}s apart from the training ones"
            )
        self._require_fresh_start(samples)
        model, _ = fit_candidate(
            self._candidate,
            self.problem,
            copied(samples),
            copied(source.validation),
            seed=self.seed,
            device=source.job.device,
        )
        return model.cpu()


def _as_read(part: Any) -> Any:
    """A part of a structure as estimators understand it, without what a subclass overrides."""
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
    """Refuse a structure that describes another function than the one that is scored."""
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
                "pass. It must describe all of it, features, scaling and clipping included, by "
                "its fields alone: methods that a subclass of its parts overrides do not count."
            )
