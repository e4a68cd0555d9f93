"""The family `mixture`."""

import hashlib
import json
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from mnobench.api import (
    Draw,
    Family,
    GeneratedFamily,
    InputError,
    Inputs,
    Named,
    Problem,
    Range,
    Rollout,
    Samples,
    Space,
    Streams,
)
from mnobench.api.family import SplitName
from mnobench.api.rollout import Input


@dataclass(frozen=True, kw_only=True)
class Mixture(Family):
    """Several generated families on one grid. Each operator is from one of them, at random.

    alpha starts with a 0 or 1 for each card, followed by the parameters of all cards. Parameters
    with the same name share a channel. A parameter that the operator's card lacks is 0, or its
    least value if its scale is logarithmic.
    """

    cards: tuple[Named[Family], ...] = field(default=(), metadata={"usually_required": True})
    """Entries as in a suite's `datasets`. Only their names, families and settings are used."""
    unseen: tuple[str, ...] = ()
    """Cards to hold out. They are used for the `ood` split and for no other."""
    only: tuple[str, ...] = ()
    """Draw only from these cards. alpha keeps its form, so `start_from` works across them."""

    def __post_init__(self) -> None:
        if not 2 <= len(self.cards) <= 100:
            raise ValueError("cards: expected 2 to 100")
        for i, card in enumerate(self.cards):
            if not isinstance(card.component, GeneratedFamily):
                raise ValueError(
                    f"cards[{i}]: expected a generated family. List files in one `path`"
                )
            if card.component.missing == "drop":
                raise ValueError(f"cards[{i}]: a mixture cannot leave out failed solves")
            if card in self.cards[:i]:
                raise ValueError(f'cards[{i}]: "{card}" appears twice. Give each its own `name`')
        for key in ("unseen", "only"):
            for name in (name for name in getattr(self, key) if name not in self.cards):
                raise ValueError(
                    f'{key}: no card is named "{name}". Expected one of: {", ".join(self.cards)}'
                )
        if not set(self.only or self.cards) - set(self.unseen):
            raise ValueError("unseen: it leaves no card to train on")

    @cached_property
    def _families(self) -> dict[str, Family]:
        return {str(card): card.component for card in self.cards}

    def for_rollout(self, rollout: Rollout) -> Family:
        return _Evolving(cards=self.cards, unseen=self.unseen, only=self.only, rollout=rollout)

    @cached_property
    def _problems(self) -> dict[str, Problem]:
        problems = {name: family.problem() for name, family in self._families.items()}
        first, model = next(iter(problems.items()))
        for name, problem in problems.items():
            if problem.alpha.axes or len(problem.alpha.ranges) != problem.alpha.channels:
                raise InputError(f'cards: the alpha of "{name}" must be numbers with ranges')
            for own, other in ((problem.u, model.u), (problem.v, model.v)):
                if not _same_grid(own, other):
                    raise InputError(
                        f'cards: expected one grid, but "{name}" has {own.describe()} where '
                        f'"{first}" has {other.describe()}'
                    )
        return problems

    @cached_property
    def _ranges(self) -> dict[str, Range]:
        found: dict[str, list[Range]] = {}
        for bounds in (r for problem in self._problems.values() for r in problem.alpha.ranges):
            found.setdefault(bounds.name, []).append(bounds)
        ranges = {}
        for name, some in found.items():
            log = all(r.log for r in some)
            ends = [end for r in some for end in (r.low, r.high)]
            ends += [0.0] * (not log and len(some) < len(self._problems))
            ranges[name] = Range(name=name, low=min(ends), high=max(ends), log=log)
        return ranges

    def problem(self) -> Problem:
        problems = self._problems
        marks = [Range(name=f"is {name}", low=0, high=1) for name in problems]

        def joined(name: str) -> Space:
            spaces = [getattr(problem, name) for problem in problems.values()]
            sups = [space.sup for space in spaces]
            return replace(spaces[0], sup=None if None in sups else max(sups), ranges=())

        groups = {name: {f"is {name}": (1.0, 1.0)} for name in self._drawn("train")}
        return Problem(
            alpha=Space.vector(*marks, *self._ranges.values()),
            u=joined("u"),
            v=joined("v"),
            groups=groups if len(groups) > 1 else None,
        )

    def _drawn(self, split: SplitName) -> list[str]:
        if split == "ood" and self.unseen:
            return list(self.unseen)
        return [name for name in self.only or self._families if name not in self.unseen]

    def size(self, split: SplitName) -> int | None:
        lacking = any(self._families[name].size(split) == 0 for name in self._drawn(split))
        return 0 if lacking and not (split == "ood" and self.unseen) else None

    def draw(self, request: Draw) -> Samples:
        names, stop = self._drawn(request.split), request.start + request.n_alpha
        operators = Streams.seeded("mixture", request.seed, request.split).spawn(np.arange(stop))
        owners, parts, places = operators.integers(below=len(names)), [], []
        # A card that is held out comes from its usual range, on a stream that nothing else uses.
        split = "test" if request.split == "ood" and self.unseen else request.split
        for i, name in enumerate(names):
            if len(rows := (owners[request.start :] == i).nonzero()[:, 0]):
                label = json.dumps(["mixture", name, request.seed, request.split])
                seed = int(hashlib.sha256(label.encode()).hexdigest()[:15], 16)
                start = int((owners[: request.start] == i).sum())
                own = replace(request, split=split, seed=seed, start=start, n_alpha=len(rows))
                parts.append(self._in_common(name, self._families[name].draw(own)))
                places.append(rows)
        return Samples.join(parts)[torch.cat(places).argsort()]

    def coarse_solve(self, inputs: Inputs, coarsen: float) -> Tensor:
        v, names = next(iter(self._problems.values())).v, list(self._ranges)
        y = inputs.u.new_zeros(*inputs.u.shape[:2], inputs.x.shape[2], v.channels)
        owners = inputs.alpha[:, 0, : len(self.cards)].argmax(1)
        for i, (name, family) in enumerate(self._families.items()):
            if len(rows := (owners == i).nonzero()[:, 0]):
                channels = [
                    len(self.cards) + names.index(n) for n in self._problems[name].alpha.names
                ]
                own = replace(inputs[rows], alpha=inputs.alpha[rows][..., channels])
                y[rows] = family.coarse_solve(own, coarsen).to(y)
        return y

    def _in_common(self, name: str, samples: Samples) -> Samples:
        """One card's samples, with alpha rewritten in the mixture's channels."""
        inputs, blank = samples.inputs, torch.zeros(len(samples), 1)
        own = dict(zip(self._problems[name].alpha.names, inputs.alpha.unbind(2), strict=True))
        columns = [blank + (other == name) for other in self._problems]
        columns += [own.get(key, blank + r.low * r.log) for key, r in self._ranges.items()]
        return replace(samples, inputs=replace(inputs, alpha=torch.stack(columns, 2), text=None))


@dataclass(frozen=True, kw_only=True)
class _Evolving(Mixture):
    rollout: Rollout

    def rollout_input(self) -> Input | None:
        stated = {family.rollout_input() for family in self._families.values()} - {None}
        return stated.pop() if len(stated) == 1 else None

    @cached_property
    def _families(self) -> dict[str, Family]:
        return {str(card): card.component.for_rollout(self.rollout) for card in self.cards}


def _same_grid(first: Space, second: Space) -> bool:
    if first.points is None or second.points is None:
        return not (first.axes or second.axes) and first.channels == second.channels
    shapes = [(space.channels, space.axes, space.size) for space in (first, second)]
    return shapes[0] == shapes[1] and first.points.allclose(second.points)
