"""Conformance checks for families. Each check's docstring is shown when it fails."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import combinations
from typing import Any, get_args

import numpy as np
import torch
from torch import Tensor

from mnobench.api import Draw, Family, GeneratedFamily, Problem, Samples, Space, Streams
from mnobench.api.family import SplitName
from mnobench.api.generation import observe
from mnobench.data.sample_checks import count_shared, find_fault
from mnobench.errors import InputError, NotApplicable, NumericalError
from mnobench.scoring.fitted import unpadded
from mnobench.testing.bench import context
from mnobench.testing.group import ComponentGroup, require, require_close
from mnobench.testing.pretend import DEVICE
from mnobench.testing.symmetries import check_symmetries

_SPACES = ("alpha", "u", "v")
_ROUNDING = 1e-4  # a solver may choose its steps for a whole batch


class _Corners(Streams):
    """Streams that give only the ends of every interval, where bounds are most likely to fail."""

    def uniform(self, *shape: int, low: float = 0.0, high: float = 1.0) -> Tensor:
        upper = super().uniform(*shape) > 0.5
        if self.keys.ndim:
            upper[0] = True  # one operator with every coefficient at its largest
        return low + (high - low) * (1e-9 + (1 - 2e-9) * upper.double())


class FamilyChecks(ComponentGroup[Family]):
    @cached_property
    def _problem(self) -> Problem:
        return self.part.component.problem()

    def _request(self, split: SplitName = "train", n_alpha: int = 3, **fields: Any) -> Draw:
        size = self.part.component.size(split)
        n_alpha = n_alpha if size is None else min(n_alpha, size)
        n_u = 1 if self._problem.parametric else 2
        return Draw(split=split, n_alpha=n_alpha, **{"n_u": None if size else n_u, **fields})

    def _draw(self, request: Draw) -> Samples:
        return self.part.component.draw(request)

    @cached_property
    def _samples(self) -> dict[SplitName, Samples]:
        requests = [self._request(s, 3 if s == "train" else 1) for s in get_args(SplitName)]
        return {request.split: self._draw(request) for request in requests if request.n_alpha}

    def shapes(self) -> None:
        """Samples must be float32 and match `problem()`: alpha [A, S, C], u [A, U, S, C] and
        y [A, U, Q, C], for points x of [1, 1, Q, D] or [A, U, Q, D]."""
        problem = self._problem
        for name in _SPACES:
            with context(f"in the space {name}"):
                _check_space(getattr(problem, name))
        bare: dict[str, Any] = {
            n: replace(getattr(problem, n), sup=None, ranges=()) for n in _SPACES
        }
        cases = [(self._request(split, len(s)), s) for split, s in self._samples.items()]
        if problem.v.axes and problem.v.size > 1 and not (problem.v.most or problem.v.areas):
            request = self._request(n_alpha=2, points="iid", n_x=min(5, problem.v.size))
            with suppress(InputError, NotApplicable), context("with `points: iid`"):
                cases.append((request, self._draw(request)))
        for request, samples in cases:
            fault = find_fault(samples, replace(problem, **bare), request)
            require(fault is None, f"it gave {fault}")
            require(request.n_x in (None, samples.y.shape[2]), "it ignores `n_x`")
            if problem.vocabulary:
                text = samples.inputs.text or ()
                require(len(text) == len(samples), "an operator has no text")
                unknown = set(" ".join(text).split()) - set(problem.vocabulary)
                require(not unknown, f"{sorted(unknown)} are not in its vocabulary")

    def seeding(self) -> None:
        """Take every random number from the `rng` that the sampler is given or, in `draw`, from
        `request.seed`."""
        first = self._samples["train"]
        torch.manual_seed(1)
        again = replace(self.part.component).draw(self._request())
        _require_same(again, first, "with one seed", 1e-6)
        if self.part.component.size("train") is None:
            other = self._draw(self._request(n_alpha=1, seed=1))
            require(not _repeats(first, other), "two seeds give the same samples")

    def batching(self) -> None:
        """An operator's data may not depend on the others in a request. Keep the batch axes of
        `rng`, and take no maximum or mean over a batch."""
        whole = self._samples["train"]
        for row in sorted({0, len(whole) - 1}):
            alone = self._draw(self._request(n_alpha=1, start=row))
            alone = alone.padded(whole.inputs.u.shape[2], whole.y.shape[2])
            _require_same(alone, whole[row : row + 1], "when drawn alone", _ROUNDING)

    def sup(self) -> None:
        """Certificates rest on `sup` and `ranges`. Declare only what is proven for every sample,
        or leave `sup` as None. Gaussian samples have no bound."""
        problem, family = self._problem, self.part.component
        if all(getattr(problem, n).sup is None and not getattr(problem, n).ranges for n in _SPACES):
            raise NotApplicable("declares no bounds, so bounds such as `covering` do not apply")
        request = self._request(n_alpha=self.bench.operators, seed=2)
        fault = find_fault(self._draw(request), problem, request)
        require(fault is None, f"it gave {fault}")
        if isinstance(family, GeneratedFamily):
            with context("with every random number at an end of its range"):
                _check_corners(family, problem, min(8, self.bench.operators))

    def splits(self) -> None:
        """No sample may be in two splits, and different samples need different `ids`. Let the
        draw depend on `request.split`."""
        for (other, more), (name, samples) in combinations(self._samples.items(), 2):
            require(not _repeats(samples, more), f"{other} and {name} hold the same sample")
            require(not count_shared(samples, more), f"{other} and {name} hold the same ids")

    def symmetries(self) -> None:
        """Each declared flip, turn and shift must take a solution to the solution for the moved
        alpha and u. List the channels that are vectors or pseudoscalars."""
        family, problem = self.part.component, self._problem
        if problem.symmetries:
            if not isinstance(family, GeneratedFamily):
                raise NotApplicable("has no solver to check its symmetries with")
            check_symmetries(family, problem)

    def physics(self) -> None:
        """`coarse_solve` must return the shape of y, `residual` [A, U], and `conserved` two
        densities [A, U, T, S, K]. The truth must obey them better than noise does, on a GPU too."""
        family, samples = self.part.component, self._draw(self._request(n_alpha=1))
        _, samples = next(unpadded(samples.y, samples))
        with suppress(NotApplicable):
            shape = list(family.coarse_solve(samples.inputs, 2).shape)
            require(shape == list(samples.y.shape), f"`coarse_solve` returned shape {shape}")
            self.bench.on_device(_called_on_device, family.coarse_solve, samples.inputs, 2)
        noisy = samples.y + samples.y.std() * (1 + torch.randn_like(samples.y))
        with suppress(NotApplicable):
            true, wrong = (family.residual(samples.inputs, y) for y in (samples.y, noisy))
            require(true.shape == samples.ids.shape, f"`residual` returned shape {[*true.shape]}")
            require((true < wrong).all(), "noise has no larger residual than the true solution")
            self.bench.on_device(_called_on_device, family.residual, samples.inputs, noisy)
        with suppress(NotApplicable):
            pairs = [family.conserved(samples.inputs, y) for y in (samples.y, noisy)]
            require({t.ndim for t in pairs[0]} == {5}, "`conserved` must return five axes")
            true, wrong = ((found.mean(3) - given.mean(3)).abs().sum() for found, given in pairs)
            require(true < wrong, "noise conserves as well as the true solution")
            self.bench.on_device(_called_on_device, family.conserved, samples.inputs, noisy)

    def device(self) -> None:
        """Its solver must run on a GPU, which this check simulates. Make new tensors with
        the `device` of an argument."""
        if isinstance(family := self.part.component, GeneratedFamily):  # others have no solver
            request = self._request(n_alpha=1, n_u=1)
            self.bench.on_device(_draw_on_device, family, request, self._draw(request).y)


def _called_on_device(method: Callable[..., object], *arguments: Any) -> None:
    method(*(each.to(DEVICE) if hasattr(each, "to") else each for each in arguments))


def _draw_on_device(family: Family, request: Draw, y: Tensor) -> None:
    there = family.draw(replace(request, device=DEVICE))
    back = all(t.device.type == "cpu" for t in (there.y, there.inputs.alpha, there.inputs.u))
    require(back, "`draw` must return its samples on the CPU")
    require((there.y - y).norm() <= 1e-4 * y.norm(), "its targets differ from those on the CPU")


def _check_space(space: Space) -> None:
    require(
        len(space.ranges) in (0, space.channels), "it needs one range for each channel, or none"
    )
    require(space.sup is None or 0 <= space.sup < math.inf, f"its sup is {space.sup}")
    if space.points is not None:
        shape = list(space.points.shape)
        require(
            shape[1:] == [len(space.axes)], f"points {shape} do not suit {len(space.axes)} axes"
        )
        require(space.grid in (None, space.at(space.points).grid), "its points are not its grid")


def _require_same(got: Samples, expected: Samples, when: str, tolerance: float) -> None:
    for name in ("alpha", "u", "x"):
        new, old = getattr(got.inputs, name), getattr(expected.inputs, name)
        require_close(new, old, f"{name} differs {when}", tolerance)
    require_close(got.y, expected.y, f"y differs {when}", tolerance)
    require(torch.equal(got.ids, expected.ids), f"ids differ {when}")
    require(got.inputs.text == expected.inputs.text, f"text differs {when}")


def _repeats(first: Samples, second: Samples) -> bool:
    """Whether some pair (alpha, u) is in both."""

    def pairs(samples: Samples) -> set[bytes]:
        rows = zip(samples.inputs.alpha, samples.inputs.u, strict=True)
        return {alpha.numpy().tobytes() + f.numpy().tobytes() for alpha, u in rows for f in u}

    return bool(pairs(first) & pairs(second))


def _check_corners(family: GeneratedFamily, problem: Problem, operators: int) -> None:
    streams = _Corners.seeded("corners").spawn(np.arange(operators))
    alpha = family.sample_alpha(streams.fork("alpha"), ood=False)
    parameters = observe(alpha, problem.alpha, "cpu")[:, None] if problem.parametric else None
    u = family.sample_u(streams.spawn(np.arange(1))) if parameters is None else parameters
    values = {"alpha": alpha, "u": u}
    if problem.v.sup is not None and problem.v.points is not None:
        with suppress(NumericalError):  # a solver may refuse what is almost never drawn
            values["v"] = family.solve(alpha, u, problem.v.points[None, None])
    for name, seen in values.items():
        space = getattr(problem, name)
        if not isinstance(seen, Tensor):
            seen = seen(space.cover(64).points if space.most else space.points)
        if space.sup is not None and seen.numel():
            largest = seen.nan_to_num(nan=0.0).abs().max().item()
            require(
                largest <= space.sup * (1 + 1e-6),
                f"|{name}| reaches {largest:.6g}, above its declared bound {space.sup:.6g}",
            )
