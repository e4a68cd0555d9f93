"""On cards with `context`, redraws which functions serve as examples in each training batch."""

from dataclasses import replace

import torch
from torch import Tensor

from mnobench.api import Architecture, Inputs, Problem, Samples
from mnobench.data.mapping import temporary_tensor
from mnobench.fitting.adapter import Adapter
from mnobench.fitting.trainer import Trainer

_FULL = 0.85  # the share of batches with all examples; the others have far larger errors
_ODD = 0x2545F4914F6CDD1D  # an offset that gives each example an id of its own


class Reshuffled(Adapter):
    """Draws new examples for each batch: usually as many as the card gives, sometimes fewer."""

    no_structure = "the prediction depends on examples, which no structure describes"

    @classmethod
    def is_needed(cls, architecture: Architecture, problem: Problem) -> bool:
        return bool(problem.context) and problem.step is None

    @classmethod
    def plain(cls, problem: Problem) -> Problem:
        return problem

    def recast(self, samples: Samples) -> Samples:
        return samples

    def trainer(self, outer: Trainer) -> Trainer:
        samples, inputs = outer.samples, outer.samples.inputs
        assert inputs.example_u is not None and inputs.example_y is not None
        count, pool = inputs.example_u.shape[1], (inputs.example_u, inputs.example_y)
        ids = samples.ids[:, :1] + _ODD * torch.arange(1, count + 1, device=samples.ids.device)
        if inputs.shared and samples.y.shape[2] == inputs.example_y.shape[2]:
            pool = _beside(inputs.u, inputs.example_u), _beside(samples.y, inputs.example_y)
            ids, areas = torch.cat([samples.ids, ids], dim=1), samples.weights
            areas = None if areas is None else areas[:, :1].repeat(1, ids.shape[1], 1, 1)
            samples = Samples(inputs=replace(inputs, u=pool[0]), y=pool[1], ids=ids, weights=areas)
        known, order = samples.ids.flatten().sort()

        def redraw(batch: Samples) -> Samples:
            own = batch.ids.to(known.device)
            places = torch.searchsorted(known, own[:, 0].contiguous()).clamp(max=len(known) - 1)
            rows = order[places] // samples.ids.shape[1]
            scored = (ids[rows][:, :, None] == own[:, None]).any(2)
            some = count if torch.rand(()) < _FULL else int(torch.randint(count, ())) + 1
            chosen = (torch.rand(scored.shape).to(known.device) + scored).argsort(1)[:, :some]
            u, y = (values[rows[:, None], chosen].to(batch.y.device) for values in pool)
            return replace(batch, inputs=replace(batch.inputs, example_u=u, example_y=y))

        # A batch must leave enough of each operator's functions to be its examples.
        most, recipe = outer.samples.ids.shape[1], outer.recipe
        recipe = replace(
            recipe, batch=min(recipe.batch, len(ids) * most), batch_n_u=min(recipe.batch_n_u, most)
        )
        return replace(outer, samples=samples, recipe=recipe, redraw=redraw)

    def forward(self, inputs: Inputs) -> Tensor:
        return self.inner(inputs)


def _beside(first: Tensor, second: Tensor) -> Tensor:
    both = temporary_tensor(
        (len(first), first.shape[1] + second.shape[1], *first.shape[2:]), first.device
    )
    both[:, : first.shape[1]], both[:, first.shape[1] :] = first, second
    return both
