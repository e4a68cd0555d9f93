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
from mnobench.fitting.adapter import Adapter
from mnobench.fitting.losses import Restate
from mnobench.fitting.trainer import Objective, Trainer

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
        """Gives the samples placeholder codes of +-1, which have the scale of the final codes."""
        signs = 1 - 2 * (torch.arange(len(samples), device=samples.y.device) % 2.0)
        alpha = signs[:, None, None].repeat(1, 1, CODE)
        inputs = replace(samples.inputs, alpha=alpha, example_u=None, example_y=None)
        return replace(samples, inputs=inputs)

    def restater(self, outer: Trainer) -> Restate:
        def without_codes(prediction: Tensor, batch: Samples) -> tuple[Tensor, Samples]:
            inputs = replace(batch.inputs, alpha=batch.inputs.alpha[..., :0])
            return outer.restate(prediction, replace(batch, inputs=inputs))

        return without_codes

    def trainer(self, outer: Trainer) -> Trainer:
        plain = super().trainer(outer)
        keys = {f.name: getattr(plain, f.name) for f in fields(Training)}
        return _CodeTrainer(**keys, session=outer.session, codes=_Codes(self.encoder, outer, plain))

    def forward(self, inputs: Inputs) -> Tensor:
        return self.inner(self.encoder(inputs))


@dataclass
class _Codes:
    """The state of the encoder during one fit."""

    encoder: SetEncoder
    outer: Trainer
    plain: Trainer
    trained: bool = False
    fixed: bool = False

    def fix(self) -> None:
        """Writes the final codes into the plain samples. The encoder is not trained after that."""
        if self.fixed:
            return
        self.fixed, encoder = True, self.encoder
        if not self.trained:
            self.outer.minimize(_Pair(encoder, _StandIn(encoder.features).to(self.outer.device)))
            spread, centre = torch.std_mean(self._of(self.outer.samples), dim=(0, 1), correction=0)
            encoder.centre += centre * encoder.spread
            encoder.spread *= spread.max().item() or 1.0
        self.plain.samples.inputs.alpha.copy_(self._of(self.outer.samples))
        self.plain.validation.inputs.alpha.copy_(self._of(self.outer.validation))

    @torch.no_grad()
    def _of(self, samples: Samples) -> Tensor:
        parts = (part.inputs.functions(slice(1)) for part in samples.chunks(256))
        return torch.cat([self.encoder(part.to(self.outer.device)).alpha for part in parts])


@dataclass(frozen=True, kw_only=True, eq=False)
class _CodeTrainer(Trainer):
    """Trains the encoder together with the model.

    A `fit` that reads the samples directly, as kernel methods do, needs final codes. In that case
    the encoder is first trained with a `_StandIn`, and then frozen.
    """

    codes: _Codes

    def __getattribute__(self, name: str) -> Any:
        if name in ("samples", "validation"):
            self.codes.fix()
        return super().__getattribute__(name)

    def _on_codes(self) -> Trainer:
        own = {f.name: getattr(self, f.name) for f in fields(Training)}
        return replace(self.codes.plain, **own, augment=None)

    def error(self, model: nn.Module) -> float:
        return self._on_codes().error(model)

    def minimize(
        self, model: nn.Module, *, objective: Objective | None = None, **options: Any
    ) -> None:
        trainer, codes = self.codes.outer, self.codes
        if codes.fixed or objective:
            trainer = self._on_codes()
        else:
            model, codes.trained = _Pair(codes.encoder, model), True
        trainer.minimize(model, objective=objective, **options)
