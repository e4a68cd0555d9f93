"""Hierarchical sampling from a solver, as in [WS] Definition 3.2."""

import math
from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from torch import Tensor

from mnobench.api.data import Inputs, Samples
from mnobench.api.family import Draw, Family, SplitName
from mnobench.api.generation import Generation, Sampled, alike, observe, sampled
from mnobench.api.settings import added
from mnobench.api.streams import Streams
from mnobench.errors import NumericalError


@dataclass(frozen=True, kw_only=True)
class GeneratedFamily(Family):
    """A family whose samples a solver computes on demand, as many as are asked for.

    Write a subclass as a frozen, keyword-only dataclass, and define three methods:
    - `problem` describes the spaces of alpha, u and the output.
    - `sample_u` draws input functions. Leave it out if the problem is `Problem.of_parameters`.
    - `solve` computes G[alpha][u] at given points.

    By default alpha is a vector, drawn uniformly from the ranges in `problem().alpha`. Override
    `sample_alpha` for anything else.

    Take every random number from the `Streams` that a sampler is given. Each operator and each
    function has a stream of its own, so a sample does not depend on how many others are drawn. The
    operators are then independent, which certificates need.

    A sampler returns values at the sensors, or a callable that can be evaluated anywhere, such as
    a `Series`. `solve` gets exactly what the sampler returned, and models get its values at the
    sensors. Samplers and points are float64; the harness stores float32, and adds any noise.
    """

    chunk: ClassVar[int] = 256
    """Functions for each call of `solve`, at most. It bounds the working memory."""
    nodes_only: ClassVar[bool] = False
    """Whether `solve` knows the output only on the nodes of `problem().v`. If so, it is always
    asked for all of them, and training points are picked from among them."""

    missing: Literal["refuse", "drop"] = added("refuse")
    """What to do if `solve` gives NaN or raises `NumericalError`. With `drop` that operator is
    counted and another is drawn, and every claim covers only inputs on which it succeeds."""

    def sample_alpha(self, rng: Streams, *, ood: bool) -> Sampled:
        """One operator for each stream [A]. By default, uniform on the ranges of alpha."""
        ranges = self.problem().alpha.ranges
        values = rng.uniform(1, len(ranges))
        for channel, bounds in enumerate(ranges):
            values[..., channel] = bounds.quantile(values[..., channel], ood=ood)
        return values

    def sample_u(self, rng: Streams) -> Sampled:
        """One input for each stream [A, U]."""
        raise NotImplementedError(
            f"{type(self).__name__} needs a method `sample_u`, unless its problem is "
            "`Problem.of_parameters`"
        )

    def input_under(self, alpha: Any, u: Any) -> Sampled:
        """Override this for inputs that depend on the operator, such as a state after a warm-up.

        It takes what the samplers returned. Models and `solve` get its result as u.
        """
        return u

    def mesh_of(self, alpha: Any) -> tuple[Tensor, Tensor]:
        """For a family with meshes (`problem().v.most`): one operator's nodes [Q, D] and areas [Q].

        Operators are then solved one at a time, at those nodes. If u has `most` too, the sampler
        must return functions, and models see them at the same nodes.
        """
        raise NotImplementedError(
            "a family whose outputs have `most` nodes needs a method `mesh_of`"
        )

    @abstractmethod
    def solve(self, alpha: Any, u: Any, x: Tensor) -> Tensor:
        """G[alpha][u](x) as [A, U, Q, C], for `x` of shape [A, U, Q, D] or [1, 1, Q, D].

        `alpha` and `u` are whatever the samplers returned. Where the result cannot be trusted,
        call `require_accuracy` or raise `NumericalError`.
        """

    def require_accuracy(self, error: Tensor, tolerance: float, alpha: Any, remedy: str) -> None:
        """Stop, naming the operator, if an error estimate [A, U] is NaN or above `tolerance`."""
        worst = error.nan_to_num(nan=math.inf, posinf=math.inf).amax(1)
        if worst.max() > tolerance:
            row = int(worst.argmax())
            fault = "blew up"
            if worst[row].isfinite():
                fault = f"is under-resolved (estimated error {worst[row]:.1e} > {tolerance:g})"
            raise NumericalError(f"{self._name(alpha, row, error)}: the solver {fault}. {remedy}")

    def _name(self, alpha: Any, row: int, like: Tensor) -> str:
        """One operator in words."""
        space = self.problem().alpha
        values = observe(alpha, space, like.device)[row]
        names = [bounds.name for bounds in space.ranges]
        parts = [
            f"{name} = {low:.4g}" if low == high else f"{name} from {low:.4g} to {high:.4g}"
            for name, low, high in zip(
                names or [f"alpha[{channel}]" for channel in range(values.shape[1])],
                values.amin(0).tolist(),
                values.amax(0).tolist(),
                strict=False,
            )
        ]
        return f"{type(self).__name__} at {', '.join(parts) or 'its only operator'}"

    def describe(self, alpha: Any) -> tuple[str, ...] | None:
        """The symbolic form of each operator, in the tokens of `Problem.vocabulary`."""
        return None

    def at_resolution(self, nodes: int) -> Family:
        """By default this changes the setting `nodes`, and any `sensors` in proportion."""
        if (main := self.main_resolution()) is None:
            return super().at_resolution(nodes)
        own = {name: getattr(self, name, None) for name in ("nodes", "sensors")}
        counts: dict[str, Any] = {
            name: max(1, round(count * nodes / main))
            for name, count in own.items()
            if name in self.__dataclass_fields__ and isinstance(count, int)
        }
        return replace(self, **counts)

    def main_resolution(self) -> int | None:
        nodes = getattr(self, "nodes", None) if "nodes" in self.__dataclass_fields__ else None
        return nodes if isinstance(nodes, int) else None

    def size(self, split: SplitName) -> int | None:
        if split != "ood":
            return None
        return None if any(bounds.ood for bounds in self.problem().alpha.ranges) else 0

    def for_folds(self) -> Family:
        return self

    def draw(self, request: Draw) -> Samples:
        root = Streams.seeded(request.seed, request.split, device=request.device)
        operators = root.spawn(np.arange(request.n_alpha) + request.start)
        return Generation(self, self.problem(), request).draw(operators)


def drawn_again(family: GeneratedFamily, inputs: Inputs, ids: Tensor) -> Samples | None:
    """Solves again for the samples with these ids. None if they would have other inputs."""
    device, space = str(inputs.u.device), family.problem().alpha
    operators = Streams(ids[:, 0].cpu().numpy().view(np.uint64), device).parents()
    splits: tuple[SplitName, ...] = ("test", "ood")
    for split in splits:
        alpha = family.sample_alpha(operators.fork("alpha"), ood=split == "ood")
        if alike(observe(alpha, space, device), inputs.alpha):
            request = Draw(split=split, n_alpha=len(ids), n_u=ids.shape[1], device=device)
            samples = Generation(family, family.problem(), request).draw(operators)
            samples = samples.padded(inputs.u.shape[2], inputs.x.shape[2])
            return samples if alike(samples.inputs.u, inputs.u) else None
    return None


def unsolved_inputs(family: GeneratedFamily, n_alpha: int, n_u: int, seed: int) -> Inputs:
    """Inputs from the training distribution that are in no split, with all nodes of the output."""
    problem, root = family.problem(), Streams.seeded(seed, "unsolved")
    assert problem.v.points is not None
    alphas, us, texts = [], [], list[str]()
    for first in range(0, n_alpha, step := max(1, family.chunk // n_u)):
        operators = root.spawn(np.arange(first, min(n_alpha, first + step)))
        alpha, u = sampled(family, problem, operators, operators.spawn(np.arange(n_u)), ood=False)
        alphas.append(observe(alpha, problem.alpha, "cpu").float())
        us.append(observe(u, problem.u, "cpu").float())
        texts += family.describe(alpha) or ()
    x = problem.v.points.float()[None, None]
    return Inputs(alpha=torch.cat(alphas), u=torch.cat(us), x=x, text=tuple(texts) or None)


def operators_of(family: Family, request: Draw) -> Tensor:
    """The alpha [A, S, C] that `draw` would give from the first row on. Nothing is solved."""
    if not isinstance(family, GeneratedFamily):
        starts = range(0, request.n_alpha, 64)
        parts = (replace(request, start=s, n_alpha=min(64, request.n_alpha - s)) for s in starts)
        return torch.cat([family.draw(part).inputs.alpha for part in parts])
    operators = Streams.seeded(request.seed, request.split).spawn(np.arange(request.n_alpha))
    alpha = family.sample_alpha(operators.fork("alpha"), ood=request.split == "ood")
    return observe(alpha, family.problem().alpha, "cpu").float()
