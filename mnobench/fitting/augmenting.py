"""Trains any model with a problem's symmetries: the recipe's key `augment`."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import torch
from torch import Tensor, nn

from mnobench.api import InputError, Inputs, NotApplicable, Problem, Samples
from mnobench.api.moves import Move, Moves

Objective = Callable[[Samples], Tensor]


def symmetric(objective: Objective, model: nn.Module, problem: Problem, units: Tensor) -> Objective:
    """The objective with a random move for each batch.

    The model is shown moved inputs, and its prediction is moved back. So the batch stays as it is,
    and every loss and objective works as before. `units` [C] are those of the model's output.
    """
    moves, v = Moves(problem), problem.v

    def places(back: Move, x: Tensor) -> Tensor | None:
        """If the points are all nodes and land on nodes: the one [Q] that each comes back from."""
        if v.points is not None and x.shape[:3] == (1, 1, v.size) and x[0, 0].equal(v.points.to(x)):
            with suppress(InputError):
                return back.nodes(torch.arange(v.size, device=x.device)[:, None], v)[:, 0]
        return None

    def moved(batch: Samples) -> Tensor:
        move, orders = moves.draw(), []

        def before(_: nn.Module, arguments: tuple[Inputs]) -> Inputs:
            (inputs,) = arguments
            orders.append(order := places(move.inverse, inputs.x))  # a grid model then has its own
            x = move.points(inputs.x, v) if order is None else inputs.x
            return replace(moves.inputs(move, inputs), x=x)

        def after(_: nn.Module, __: object, prediction: Tensor) -> Tensor:
            scale, order = units.to(prediction), orders[-1]
            prediction = move.inverse.channels(prediction * scale, moves.kinds["y"]) / scale
            return prediction if order is None else prediction.index_select(2, order)

        with model.register_forward_pre_hook(before), model.register_forward_hook(after):
            loss = objective(batch)
        if not orders:
            raise NotApplicable("`training.augment` needs an objective that calls the whole model")
        return loss

    return moved
