"""How unlike the training inputs a new input is, as a p-value by split conformal prediction."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import torch
from torch import Tensor

from mnobench.api import Inputs, Problem, Samples, Space
from mnobench.api.data import select
from mnobench.api.points import spread_nodes

_FUNCTIONS, _FEWEST, _VALUES = 1024, 128, 2**22  # how much of the training data is read
_REFERENCES, _NEIGHBOURS = 256, 3
_SENSORS, _FEATURES = 64, 256  # the most sensors that describe a function, and the most values
_MOMENTS = 3.0  # the weight of each of its moments, beside a sensor


def _described(values: Tensor, mask: Tensor | None, space: Space) -> Tensor:
    """Functions [N, S, C] as features [N, F, C]: some sensors, and the size and roughness."""
    values = values.detach().cpu().double()
    if logs := [c for c, bounds in enumerate(space.ranges) if bounds.log]:
        values = values.clone()
        values[..., logs] = values[..., logs].clamp(min=1e-300).log()
    if not space.axes:
        return values
    weights = torch.ones_like(values[..., :1]) if mask is None else mask.cpu().double()
    weights = weights / weights.sum(1, keepdim=True)
    mean = (weights * values).sum(1, keepdim=True)
    spread = (weights * (values - mean).square()).sum(1, keepdim=True).sqrt()
    moments = [mean, spread, *values.aminmax(dim=1, keepdim=True)]
    if space.most:  # the order of a mesh's nodes means nothing
        return torch.cat(moments, 1)
    moments.append((values - values.roll(1, 1)).abs().mean(1, keepdim=True))
    sensors = spread_nodes(values.shape[1], min(_SENSORS, _FEATURES // values.shape[2] + 1))
    return torch.cat([values[:, sensors], _MOMENTS * torch.cat(moments, 1)], 1)


def _features(inputs: Inputs, problem: Problem) -> Iterator[tuple[str, Tensor]]:
    if problem.alpha.channels:
        yield "alpha", _described(inputs.alpha, None, problem.alpha)
    if problem.u.channels and not problem.parametric:
        mask = None if inputs.sensor_mask is None else inputs.sensor_mask.flatten(0, 1)
        yield "u", _described(inputs.u.flatten(0, 1), mask, problem.u)


def _distances(features: Tensor, references: Tensor, scales: Tensor) -> Tensor:
    """[N]: the mean distance to the nearest references."""
    origin = references.double().mean(0)
    rows, known = (((t.double() - origin) / scales).flatten(1) for t in (features, references))
    distances = torch.cdist(rows, known).round(decimals=4).nan_to_num(torch.inf)
    return distances.topk(min(_NEIGHBOURS, len(known)), largest=False).values.mean(1)


@dataclass(frozen=True)
class Familiarity:
    """One half of the training inputs are references, and the other half's distances to them say
    what is usual. alpha and u are judged apart. A saved model holds the `tensors`."""

    problem: Problem
    tensors: Mapping[str, Tensor]

    @classmethod
    def of(cls, train: Samples, problem: Problem) -> "Familiarity":
        most = min(_FUNCTIONS, max(_FEWEST, _VALUES // max(1, train.inputs.u[0, 0].numel())))
        rows = train[:: -(-len(train) // most)]
        inputs = select(rows.inputs, functions=slice(max(1, most // len(rows))))
        tensors: dict[str, Tensor] = {}
        for name, features in _features(inputs, problem):
            if half := min(_REFERENCES, len(features) // 2):
                references = features[:half].float()
                spreads = references.double().var(0, correction=0).mean(0).sqrt()
                scales = spreads.maximum(1e-4 * references.abs().mean((0, 1))).clamp(min=1e-100)
                usual = _distances(features[half:], references, scales).sort().values
                found = {"references": references, "scales": scales, "usual": usual}
                tensors |= {f"{name}.{key}": tensor for key, tensor in found.items()}
        return cls(problem, tensors)

    def distances(self, inputs: Inputs) -> Iterator[tuple[str, Tensor, Tensor]]:
        """For alpha and u: its name, its distances [A, U], and the usual ones in rising order."""
        for name, features in _features(inputs, self.problem) if self.tensors else ():
            if (usual := self.tensors.get(f"{name}.usual")) is not None:
                known = (self.tensors[f"{name}.{key}"] for key in ("references", "scales"))
                found = _distances(features, *known).view(len(inputs), -1)
                yield name, found.expand(inputs.u.shape[:2]), usual

    def p_values(self, inputs: Inputs) -> Tensor:
        """[A, U]. Of two p-values, twice the lesser is one too."""
        each = [
            (1 + len(usual) - torch.searchsorted(usual, found.contiguous())) / (1 + len(usual))
            for _, found, usual in self.distances(inputs)
        ]
        return (len(each) * torch.stack(each).amin(0)).clamp(max=1)
