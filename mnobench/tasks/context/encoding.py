"""Lets architectures that read alpha run on cards with `context`.

An encoder turns each operator's example pairs into a short code, which takes the place of alpha.
"""

from dataclasses import dataclass, fields, replace
from typing import Any

import torch
from torch import Tensor, nn

from mnobench.api import (
    MLP,
    Architecture,
    Features,
    Inputs,
    Model,
    Problem,
    Samples,
    Space,
    Training,
)
from mnobench.api.points import spread_nodes
from mnobench.errors import MnobenchError
from mnobench.fitting.adapter import Adapter
from mnobench.fitting.trainer import Trainer

CODE = 8
_WIDTH = 64
_NODES = 256  # the most sensors of u, and nodes of y, that the encoder reads


class SetEncoder(nn.Module):
    """Encodes an operator's example pairs as one vector.

    A perceptron maps each pair to a code and to a confidence in each entry of that code. The codes
    are averaged, weighted by confidence, so the examples may come in any order and number.
    """

    sensors: Tensor
    nodes: Tensor
    centre: Tensor
    spread: Tensor

    def __init__(self, problem: Problem) -> None:
        super().__init__()
        self.features, size = Features(problem), 0
        for name, space in (("sensors", problem.u), ("nodes", problem.v)):
            kept = spread_nodes(space.size, min(space.size, _NODES))
            self.register_buffer(name, kept, persistent=False)
            size += len(kept) * space.channels
        self.network = MLP([size, _WIDTH, _WIDTH, 2 * CODE])
        self.register_buffer("centre", torch.zeros(CODE))
        self.register_buffer("spread", torch.ones(CODE))

    def forward(self, inputs: Inputs) -> Inputs:
        assert inputs.example_u is not None and inputs.example_y is not None
        u = self.features.u(replace(inputs, u=inputs.example_u[:, :, self.sensors]))
        y = self.features.target(inputs.example_y[:, :, self.nodes]).flatten(2)
        codes, confidence = self.network(torch.cat([u, y], dim=2)).chunk(2, dim=2)
        code = ((codes * confidence.softmax(1)).sum(1, keepdim=True) - self.centre) / self.spread
        return replace(inputs, alpha=code, example_u=None, example_y=None)


class _Pair(Model):
    def __init__(self, encoder: SetEncoder, inner: nn.Module) -> None:
        super().__init__()
        self.encoder, self.inner = encoder, inner

    def forward(self, inputs: Inputs) -> Tensor:
        return self.inner(self.encoder(inputs))


class _StandIn(nn.Module):
    """A small product network that trains the encoder when the real model cannot."""

    def __init__(self, features: Features) -> None:
        super().__init__()
        self.features, self._channels = features, features.problem.v.channels
        self.operator = MLP([CODE, _WIDTH, _WIDTH])
        self.branch = MLP([features.u_size, _WIDTH, _WIDTH], skip=True)
        self.trunk = MLP([features.x_size, _WIDTH, _WIDTH * self._channels])

    def forward(self, inputs: Inputs) -> Tensor:
        terms = self.operator(inputs.alpha) * self.branch(self.features.u(inputs))
        basis = self.trunk(self.features.x(inputs)).unflatten(3, (self._channels, -1)).flatten(2, 3)
        raw = terms @ basis[0, 0].T if inputs.shared else (basis @ terms[..., None])[..., 0]
        return self.features.output(raw.unflatten(2, (-1, self._channels)))


class Encoded(Adapter):
    """Trains the encoder together with the model."""

    no_structure = "the prediction depends on examples, which no structure describes"

    def __init__(self, problem: Problem, inner: Model) -> None:
        super().__init__(problem, inner)
        self.encoder = SetEncoder(problem)

    @classmethod
    def is_needed(cls, architecture: Architecture, problem: Problem) -> bool:
        return bool(problem.context) and architecture.operator_from == "alpha"

    @classmethod
    def plain(cls, problem: Problem) -> Problem:
        return replace(problem, alpha=Space(channels=CODE), context=None)

    def calibrate(self, samples: Samples) -> None:
        self.encoder.features.calibrate(samples)

    def recast(self, samples: Samples) -> Samples:
        """For calibration: placeholder codes of +-1, which have the scale of the final codes."""
        signs = 1 - 2 * (torch.arange(len(samples), device=samples.y.device) % 2.0)
        return _with_codes(samples, signs[:, None, None].repeat(1, 1, CODE))

    def trainer(self, outer: Trainer) -> Trainer:
        keys = _training_fields(outer, self.plain(outer.problem))
        return _JointTrainer(**keys, session=outer.session, outer=outer, encoder=self.encoder)

    def forward(self, inputs: Inputs) -> Tensor:
        return self.inner(self.encoder(inputs))


class Precoded(Encoded):
    """For a `fit` that reads its samples: trains the encoder first, with a `_StandIn`."""

    @classmethod
    def is_needed(cls, architecture: Architecture, problem: Problem) -> bool:
        author = next(kind for kind in type(architecture).__mro__ if "fit" in vars(kind))
        return vars(author).get("reads_samples", True) and super().is_needed(architecture, problem)

    def trainer(self, outer: Trainer) -> Trainer:
        encoder = self.encoder

        @torch.no_grad()
        def codes(samples: Samples) -> Tensor:
            parts = (part.inputs.functions(slice(1)) for part in samples.chunks(256))
            return torch.cat([encoder(part.to(outer.device)).alpha for part in parts])

        def restate(prediction: Tensor, batch: Samples) -> tuple[Tensor, Samples]:
            return outer.restate(prediction, _with_codes(batch, batch.inputs.alpha[..., :0]))

        outer.minimize(_Pair(encoder, _StandIn(encoder.features).to(outer.device)))
        spread, centre = torch.std_mean(codes(outer.samples), dim=(0, 1), correction=0)
        encoder.centre += centre * encoder.spread
        encoder.spread *= spread.max().item() or 1.0
        samples, validation = (_with_codes(s, codes(s)) for s in (outer.samples, outer.validation))
        return replace(
            outer,
            problem=self.plain(outer.problem),
            samples=samples,
            validation=validation,
            restate=restate,
            redraw=None,
        )


def _with_codes(samples: Samples, codes: Tensor) -> Samples:
    alpha = codes.to(samples.y.device)
    inputs = replace(samples.inputs, alpha=alpha, example_u=None, example_y=None)
    return replace(samples, inputs=inputs)


def _training_fields(trainer: Trainer, problem: Problem) -> dict[str, Any]:
    return {f.name: getattr(trainer, f.name) for f in fields(Training)} | {"problem": problem}


@dataclass(frozen=True, kw_only=True, eq=False)
class _JointTrainer(Trainer):
    """Puts the encoder before the model in each call. Its samples hold examples, not codes."""

    outer: Trainer
    encoder: SetEncoder

    @property
    def _whole(self) -> Trainer:
        return replace(self.outer, **_training_fields(self, self.outer.problem))

    def error(self, model: nn.Module) -> float:
        return self._whole.error(_Pair(self.encoder, model))

    def minimize(self, model: nn.Module, **options: Any) -> None:
        if options.get("objective"):
            raise MnobenchError("an `objective` reads the samples: remove `reads_samples = False`")
        self._whole.minimize(_Pair(self.encoder, model), **options)
