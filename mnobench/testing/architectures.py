"""Conformance checks for architectures. Each check's docstring is shown when it fails."""

import copy
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial, wraps
from typing import Any

import torch
from torch import Tensor

from mnobench.api import Architecture, Inputs, Model, Problem, Recipe, Samples, Structure
from mnobench.errors import NotApplicable
from mnobench.fitting.assembly import Assembly
from mnobench.fitting.candidates import fit_candidate
from mnobench.fitting.saved import restore, restore_weights
from mnobench.identity.digests import plain
from mnobench.scoring.export import exported
from mnobench.scoring.predict import predict
from mnobench.scoring.trial import check_structure
from mnobench.storage.models import decode_model, encode_model
from mnobench.suite.models import Candidate, vary
from mnobench.suite.validation import Place, validate
from mnobench.testing.bench import BriefFit, context
from mnobench.testing.group import ComponentGroup, require, require_close
from mnobench.testing.pretend import DEVICE

_ROUNDING = 2e-4  # float32 sums, taken in another order


def _on_each_fit(check: Callable[[Any, BriefFit], None]) -> Callable[[Any], None]:
    return wraps(check)(lambda self: self._each(partial(check, self)))


class ArchitectureChecks(ComponentGroup[Architecture]):
    @cached_property
    def _fits(self) -> list[BriefFit]:
        fits, reasons = [], []
        for about in self.bench.problems_for(self.part.component):
            try:
                with context(f"on {about}"):
                    fits.append(self.bench.fitted(self.entry, about))
                    _predict(fits[-1].model, _inputs(fits[-1]))
            except NotApplicable as reason:
                fits = [fit for fit in fits if fit.about != about]
                reasons.append(str(reason))
        if not fits:
            raise NotApplicable(f"declines every problem ({reasons[0]}); name one with --dataset")
        return fits

    def _each(self, check: Callable[[BriefFit], None]) -> None:
        for fit in self._fits:
            with context(f"on {fit.about}"):
                check(fit)

    @_on_each_fit
    def shapes(self, fit: BriefFit) -> None:
        """`forward` must return finite float32 [A, U, Q, C] for `x` of [1, 1, Q, D] and of
        [A, U, Q, D]. Raise `NotApplicable` in `build` for a problem that it does not support."""
        inputs = _inputs(fit)
        for case in (inputs, _own_points(inputs), inputs[:1].functions(slice(1))):
            expected = [*case.u.shape[:2], case.x.shape[2], fit.dataset.problem.v.channels]
            with suppress(NotApplicable):
                got = _predict(fit.model, case)
                require(isinstance(got, Tensor), f"it returned a {type(got).__name__}")
                require(
                    list(got.shape) == expected and got.dtype == torch.float32,
                    f"for x {list(case.x.shape)} it returned {got.dtype} {list(got.shape)}, "
                    f"not float32 {expected}",
                )
                require(got.isfinite().all(), "it predicts NaN or infinity")

    def seeding(self) -> None:
        """Draw random numbers from torch's global generator or from `training.seed`, and none
        in evaluation mode."""
        fit = self._fits[0]
        inputs = _inputs(fit)
        first = _predict(fit.model, inputs)
        require_close(_predict(fit.model, inputs), first, "two calls on the same inputs differ")
        again = self.bench.fit(replace(fit.candidate.architecture), fit.about).model
        require_close(_predict(again, inputs), first, "two fits with one seed differ", 1e-6)

    @_on_each_fit
    def batching(self, fit: BriefFit) -> None:
        """A prediction may depend only on its own alpha, u and x. Take no statistics over a batch
        (`Features` scales inputs), mask any padding, and leave `inputs` unchanged."""
        inputs = _inputs(fit)
        whole = _predict(fit.model, given := copy.deepcopy(inputs))
        for name in ("alpha", "u", "x"):
            require_close(getattr(given, name), getattr(inputs, name), f"it changed {name}")
        for what, case, expected in _rearranged(inputs, whole):
            with suppress(NotApplicable):
                got = _predict(fit.model, case)
                require_close(got, expected, f"predictions change {what}", _ROUNDING)

    def parameters(self) -> None:
        """Models are compared by size, so remove unused parameters, and count all the others in
        `count_parameters`."""
        used, unused = set[str](), set[str]()

        def check(fit: BriefFit) -> None:
            reaching = _reaching_the_output(fit)
            torch.manual_seed(0)  # as for the fit, to see what it changed
            fresh = Assembly(fit.candidate.architecture, fit.dataset.problem).build()
            start = dict(fresh.named_parameters())
            needed = 0
            for name, parameter in fit.model.named_parameters():
                trained = name not in start or not torch.equal(start[name], parameter)
                if parameter.numel():
                    (used if name in reaching or trained else unused).add(name)
                needed += parameter.numel() * (name in reaching and trained)
            count = fit.model.count_parameters()
            require(
                isinstance(count, int) and count >= needed,
                f"it counts {count!r} parameters, but {needed:,} trained ones reach the output",
            )

        self._each(check)
        require(not unused - used, f"nothing depends on {', '.join(sorted(unused - used))}")

    @_on_each_fit
    def restore(self, fit: BriefFit) -> None:
        """Keep all that is fitted or random in parameters or `register_buffer`, and override
        `restore` where their shapes depend on the data."""
        architecture = fit.candidate.architecture
        saved = encode_model(fit.model, self.entry.name, architecture, fit.dataset.problem, {})
        header, problem, state = decode_model(saved)
        fresh = replace(architecture)
        if not self.entry.local:  # it must come back from the file alone
            fresh = validate(type(architecture), header["settings"], Place("saved settings"))
            require(plain(fresh) == plain(architecture), "its settings change when saved")
        torch.manual_seed(1)
        model, inputs = restore(fresh, problem, state), _inputs(fit)
        expected = _predict(fit.model, inputs)
        require_close(_predict(model, inputs), expected, "the restored model differs", 1e-5)
        counts = model.count_parameters(), fit.model.count_parameters()
        require(counts[0] == counts[1], f"it counts {counts[1]}, and {counts[0]} once restored")

    def structures(self) -> None:
        """Bounds read a structure in place of the model, so build it from the tensors that
        `forward` uses, or let `forward` return `structure.evaluate(inputs)`."""
        offered = []

        def check(fit: BriefFit) -> None:
            with suppress(NotApplicable):
                for structure in fit.model.structures():
                    name = type(structure).__name__
                    require(isinstance(structure, Structure), f"a {name} is not a Structure")
                    check_structure(structure, fit.model, fit.dataset.validation)
                    offered.append(name)

        self._each(check)
        if not offered:
            raise NotApplicable("offers no structure, so it gets only bounds that suit any model")

    def search(self) -> None:
        """The keys of `search` must be settings or `training.` keys, each with a list of valid
        values, and `resized` must give more parameters for a greater width."""
        architecture = self.part.component
        first = Candidate(architecture=architecture, recipe=Recipe())
        for key, values in architecture.search.items():
            require(not isinstance(values, str) and len(values), f"search.{key} is not a list")
            for value in values:
                vary(self.bench.registry, first, {key: value}, Place("", key="search"))
        valid, counts = architecture.valid_sizes(), []
        widths = dict.fromkeys(next((n for n in valid if n >= w), valid[-1]) for w in (1, 16, 128))
        with suppress(NotApplicable):
            problem = self._fits[0].dataset.problem
            for width in widths:
                with suppress(AssertionError, ValueError):  # a budget passes over such a size too
                    if size := architecture.resized(width):
                        counts.append(Assembly(size, problem).build().count_parameters())
            grows = counts == sorted(counts) and len(set(counts)) != 1
            require(grows, f"widths {', '.join(map(str, widths))} give {counts} parameters")

    def export(self) -> None:
        """A model need not be exportable, so this check is skipped with the reason if it is not."""
        fit = self._fits[0]
        try:
            exported(fit.model, fit.dataset.problem, ".pt2")
        except NotApplicable as reason:
            raise NotApplicable(f"it cannot be exported: {reason}") from None

    @_on_each_fit
    def device(self, fit: BriefFit) -> None:
        """It must fit and predict on a GPU, which this check simulates. Keep constants with
        `register_buffer`, and make new tensors with the `device` of an input."""
        # Small batches, because every operation there passes through Python.
        small = replace(fit.candidate, recipe=replace(fit.candidate.recipe, batch=12))
        data = fit.dataset.problem, fit.dataset.train, fit.dataset.validation[:4]
        self.bench.on_device(_fit_on_device, small, *data)


def _fit_on_device(candidate: Candidate, problem: Problem, train: Samples, held: Samples) -> None:
    model, _ = fit_candidate(candidate, problem, train, held, device=DEVICE)
    weights = encode_model(model, "", candidate.architecture, problem, {})
    model = restore_weights(candidate.architecture, problem, weights).to(DEVICE)
    there = predict(model, held.inputs)
    with torch.no_grad():
        model.extra_metrics(held.to(DEVICE))
    back = predict(model.cpu(), held.inputs)  # where bounds use it
    same = (there - back).norm() <= 1e-3 * back.norm()
    require(same, "its predictions change when it is moved back to the CPU")


def _inputs(fit: BriefFit) -> Inputs:
    """The inputs of 7 test operators. No other axis has that size, so a wrong axis shows."""
    return fit.dataset.split("test").first(7).inputs


def _predict(model: Model, inputs: Inputs) -> Tensor:
    with torch.no_grad():
        return model.eval()(inputs)


def _own_points(inputs: Inputs) -> Inputs:
    return replace(inputs, x=inputs.x.expand(*inputs.u.shape[:2], -1, -1).clone())


def _rearranged(inputs: Inputs, whole: Tensor) -> Iterator[tuple[str, Inputs, Tensor]]:
    """Subsets and reorderings of a batch, each with the predictions that it must give."""
    for row in range(min(3, len(inputs))):
        yield "without the other operators", inputs[row : row + 1], whole[row : row + 1]
    order = torch.arange(len(inputs)).flip(0)
    yield "with the order of the operators", inputs[order], whole[order]
    yield "without the other functions", inputs.functions(slice(-1, None)), whole[:, -1:]
    if inputs.sensors is not None and inputs.sensor_mask is not None:
        mask = inputs.sensor_mask
        junk = replace(inputs, u=inputs.u + 9 * (1 - mask), sensors=inputs.sensors * mask)
        yield "with what the padding of the sensors holds", junk, whole
    some = replace(inputs, x=inputs.x[:, :, ::3])
    yield "without the other query points", some, whole[:, :, ::3]
    own = _own_points(inputs)
    shuffle = torch.rand(own.x.shape[:3]).argsort(2)[..., None]
    x, expected = (t.gather(2, shuffle.expand_as(t)) for t in (own.x, whole))
    yield "when each function has its own points", replace(own, x=x), expected


def _reaching_the_output(fit: BriefFit) -> set[str]:
    """The parameters that have a gradient, or whose perturbation changes a prediction."""
    model, inputs = fit.model, fit.dataset.train.inputs[:16]
    named = dict(model.named_parameters())
    reaching = set()
    free = {name: parameter for name, parameter in named.items() if parameter.requires_grad}
    if free and (output := model.eval()(inputs)).requires_grad:
        total = (output * torch.randn_like(output)).sum()
        gradients = torch.autograd.grad(total, list(free.values()), materialize_grads=True)
        reaching = {name for name, g in zip(free, gradients, strict=True) if g.count_nonzero()}
    expected = _predict(model, inputs)
    for name in sorted(named.keys() - reaching):
        values = named[name].detach()
        original = values.clone()
        try:
            values.copy_(original + torch.randn(values.shape).to(values.dtype))
            if not torch.equal(_predict(model, inputs), expected):
                reaching.add(name)
        finally:
            values.copy_(original)
    return reaching
