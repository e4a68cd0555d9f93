"""Quick checks that a run makes of a plugin's family, with the card's own settings."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from mnobench.api import Draw, Family, GeneratedFamily, Samples, Streams
from mnobench.api.family import SplitName
from mnobench.api.generation import observe, sampled
from mnobench.api.points import choose_points

_BATCH = 16
_ADVICE = "Take every random number from the `rng` that it is given, and keep its batch axes"


def find_flaw(family: Family, train: Draw) -> str | None:
    """Describes a bug that makes a family's splits wrong, or returns None if it finds none."""
    if isinstance(family, GeneratedFamily):
        return next(_sampler_flaws(family), None) or _solver_flaw(family, train)
    splits: tuple[SplitName, ...] = ("train", "test")
    sizes = {split: family.size(split) for split in splits}
    count = min(_BATCH if size is None else min(size, _BATCH) for size in sizes.values())
    first, second = (family.draw(replace(train, split=s, n_alpha=count)) for s in sizes)
    if not torch.isin(first.ids, second.ids).any() and _repeat(first, second):
        return "gives the same samples for training and test. Let `draw` depend on `request.split`"
    return None


def _repeat(first: Samples, second: Samples) -> bool:
    rows = [
        torch.cat([s.inputs.alpha.flatten(1), s.inputs.u[:, 0].flatten(1)], 1)
        for s in (first, second)
    ]
    return torch.equal(*rows) and len(rows[0].unique(dim=0)) >= _BATCH // 2


def _sampler_flaws(family: GeneratedFamily) -> Iterator[str]:
    problem = family.problem()
    roots = [Streams.seeded("vetting", i).spawn(np.arange(_BATCH)) for i in range(3)]
    drawn = {
        "sample_alpha": (problem.alpha, [family.sample_alpha(r, ood=False) for r in roots]),
    }
    if not problem.parametric:
        drawn["sample_u"] = problem.u, [family.sample_u(r.spawn(np.arange(1))) for r in roots]
    for name, (space, batches) in drawn.items():
        space = space.cover(16) if space.most else space
        values = torch.stack([observe(batch, space, "cpu").flatten(1) for batch in batches])
        if _ignores_streams(values):
            yield (
                f"repeats its samples in every split, because `{name}` ignores its stream, so the "
                f"test would be on the training data. {_ADVICE}"
            )
        if (values == values[:, :1]).all() and not (values == values[:1]).all():
            yield f"gives all operators of a batch one draw of `{name}`. {_ADVICE}"


def _ignores_streams(values: Tensor) -> bool:
    """Whether values [batches, operators, n] depend on the place in a batch, and not the stream."""
    fixed = values[0][:, (values == values[:1]).all(0).all(0)]
    levels = 1 + (fixed.sort(0).values.diff(dim=0) != 0).sum(0)
    wholly = fixed.shape[1] == values.shape[2]
    return bool((levels >= (2 if wholly else _BATCH // 2)).any())


def _solver_flaw(family: GeneratedFamily, train: Draw) -> str | None:
    space = family.problem().v
    on_nodes = train.points == "shared" and train.n_x in (None, space.size)
    if family.nodes_only or on_nodes or not space.axes:
        return None
    operators = Streams.seeded("vetting").spawn(np.arange(1))
    functions = operators.spawn(np.arange(1))
    alpha, u = sampled(family, family.problem(), operators, functions, ood=False)
    x = choose_points(space, train, functions)
    first, second = (family.solve(alpha, u, points) for points in (x, x.roll(1, 2)))
    if torch.equal(first, second) and not torch.allclose(first, first.roll(1, 2), 1e-3, 0):
        return (
            "has a `solve` that ignores `x`, so the targets are not those of the training points. "
            "Evaluate at `x`, or set `nodes_only = True` in the class"
        )
    return None
