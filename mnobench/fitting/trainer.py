"""The one trainer that every gradient-trained model gets."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import torch
from torch import Tensor, nn

from mnobench.api import Family, Samples, Training, TrainingLoss
from mnobench.api.interpolation import needs_all_nodes
from mnobench.api.training import Stateful
from mnobench.errors import MnobenchError
from mnobench.fitting.augmenting import Objective, symmetric
from mnobench.fitting.batches import in_steps
from mnobench.fitting.checkpoints import Learner
from mnobench.fitting.loop import Loop, diverged
from mnobench.fitting.losses import BatchLoss, Restate
from mnobench.fitting.rounding import Rounding
from mnobench.fitting.session import Session
from mnobench.fitting.unsolved import unsolved_samples, with_unsolved
from mnobench.identity.component import Part
from mnobench.identity.digests import digest
from mnobench.scoring.fitted import Fitted
from mnobench.scoring.predict import check_shape, predict


@dataclass(frozen=True, kw_only=True, eq=False)
class Trainer(Training):
    session: Session = field(default_factory=Session)
    redraw: Callable[[Samples], Samples] | None = None
    """Changes each batch before the objective sees it."""
    family: Family | None = None
    """The card's, for the loss."""
    restate: Restate = lambda prediction, batch: (prediction, batch)
    """Undoes, for a loss that is `physical`, what adapters have done to the samples."""

    @property
    def history(self) -> list[dict[str, float]]:
        return self.session.history

    @cached_property
    def _loss(self) -> BatchLoss:
        return self._prepared(self.recipe.loss.part)

    def _prepared(self, loss: Part[TrainingLoss]) -> BatchLoss:
        return BatchLoss(
            loss,
            self.samples,
            self.problem.v,
            family=self.family,
            restate=self.restate,
            device=self.device,
        )

    @cached_property
    def _unsolved(self) -> tuple[Samples, BatchLoss]:
        assert self.recipe.unsolved
        loss = self._prepared(self.recipe.unsolved.loss.part)
        return unsolved_samples(self.family, self.recipe, self.seed), loss

    @property
    def _units(self) -> Tensor:
        """[C]: the physical size of 1 in each channel of the model's output."""
        return torch.ones(self.problem.v.channels)

    def error(self, model: nn.Module) -> float:
        fitted = Fitted(model, self.problem)
        for task in fitted.tasks:
            if (error := task.validation_error(fitted, self.validation)) is not None:
                return error
        pieces = fitted.predictions(self.validation)
        return torch.cat([self._loss(p, s).mean(1) for p, s in pieces]).mean().item()

    def _objective(self, model: nn.Module, own: Objective | None) -> Objective:
        def usual(batch: Samples) -> Tensor:
            prediction = check_shape(model(batch.inputs), batch.y)
            return self._loss(prediction, batch).mean()

        return own or usual

    def minimize(
        self,
        model: nn.Module,
        *,
        penalty: Callable[[], Tensor] | None = None,
        after_step: Callable[[], None] | None = None,
        objective: Callable[[Samples], Tensor] | None = None,
        state: Stateful | None = None,
    ) -> None:
        def measure(batch: Samples) -> float:
            # A fit's own objective may count its calls, and its samples may suit no other loss.
            if objective:
                return self.error(model)
            return self._loss(predict(model, batch.inputs), batch).mean().item()

        if not isinstance(state, Stateful | None):
            raise MnobenchError(
                "`state` needs the methods `state_dict` and `load_state_dict`; got a "
                f"{type(state).__name__}"
            )
        if not (parameters := [p for p in model.parameters() if p.requires_grad and p.numel()]):
            raise MnobenchError("the model has no parameters to train; override `fit`")
        recipe = in_steps(self.recipe, self.samples)
        whole = recipe.loss.component.needs_whole_grid or needs_all_nodes(model)
        if whole and (nodes := self.samples.y.shape[2]) > recipe.batch_n_x:
            recipe = replace(recipe, batch_n_x=nodes)
        on_batch, redraw = self._objective(model, objective), self.redraw
        if recipe.unsolved:
            on_batch = with_unsolved(on_batch, model, *self._unsolved, recipe)
        if recipe.augment:
            on_batch = symmetric(on_batch, model, self.problem, self._units)
        # Least squares on the samples as they are would undo what any of these is for.
        own = any(callback is not None for callback in (penalty, after_step, objective))
        usual = not (own or redraw or recipe.augment or recipe.unsolved or recipe.quantise)
        loop = Loop(
            self if recipe is self.recipe else replace(self, recipe=recipe),
            model,
            parameters,
            (lambda batch: on_batch(redraw(batch))) if redraw else on_batch,
            measure=measure,
            gain=self._loss.gain,
            own_objective=objective is not None,
            solves=recipe.solve_last_layer and usual,
            penalty=penalty,
            after_step=after_step,
            callbacks=[Rounding(parameters, recipe.compress)] if recipe.quantise else [],
        )
        shapes = [list(t.shape) for t in (self.samples.y, *model.parameters())]
        learner = Learner(model, state, complete=state is not None or not own)
        self.session.run(loop, recipe, learner, digest(recipe, self.seed, shapes))

    def report(
        self, step: int, *, train: float, validation: float | None = None, steps: int | None = None
    ) -> None:
        with torch.no_grad():
            train, validation = float(train), None if validation is None else float(validation)
        if not math.isfinite(train + (validation or 0)):
            raise diverged(step, "the loss is not finite")
        self.session.report(int(step), train, validation, None if steps is None else int(steps))
